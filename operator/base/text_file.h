#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace relayout {

inline constexpr size_t kMaxTextFileBytes = size_t{16} << 20;

// The bytes of a file, or of standard input for "-". Throws BadInput that names the path, also as
// soon as there are more than `max_bytes`.
std::string read_file(const std::string& path, size_t max_bytes = kMaxTextFileBytes);

// UTF-8 with "\n" line ends, from UTF-8, or UTF-16 with a byte-order mark, with any line ends.
// Throws BadInput that names `source` for what is not text. Other invalid UTF-8 is kept.
std::string decode_text(std::string_view bytes, std::string_view source);

// read_file(), then decode_text().
std::string read_text_file(const std::string& path, size_t max_bytes = kMaxTextFileBytes);

// Readers see the old content or the new, never a part. "-" is standard output; a device or a pipe
// is written in place. Throws Error.
void write_file(const std::string& path, std::string_view content);

// What a message calls `path`: "standard input" for "-".
std::string source_name(const std::string& path);

}  // namespace relayout
