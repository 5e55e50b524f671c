#include "base/text_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace relayout {
namespace {

namespace conv = boost::locale::conv;

struct FileCloser {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

std::string last_system_error() { return std::generic_category().message(errno); }

// `bytes` start with a byte-order mark, which is kept.
std::string from_utf16(std::string_view bytes, std::string_view source) try {
  std::u16string units(bytes.size() / 2, 0);
  if (bytes.size() % 2 != 0) throw conv::conversion_error();
  bytes.copy(reinterpret_cast<char*>(units.data()), bytes.size());
  if (units[0] != u'\uFEFF') swab(bytes.data(), units.data(), std::ssize(bytes));
  return conv::utf_to_utf<char>(units, conv::stop);
} catch (const conv::conversion_error&) {
  throw BadInput("{} looks like UTF-16, but is damaged; save it as UTF-8", source);
}

bool write_all(std::FILE* file, std::string_view content) {
  return file != nullptr &&
         (content.empty() || std::fwrite(content.data(), content.size(), 1, file) == 1) &&
         std::fflush(file) == 0;
}

// On failure, errno says why.
bool replace_file(const std::string& path, const struct stat* old, std::string_view content) {
  const std::string draft = fmt::format("{}.{}.tmp", path, random_key().substr(0, 8));
  const OpenFile file{std::fopen(draft.c_str(), "wbxe")};
  if (!file) return false;
  if ((old == nullptr || fchmod(fileno(file.get()), old->st_mode & 0777) == 0) &&
      write_all(file.get(), content) && fsync(fileno(file.get())) == 0 &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  std::remove(draft.c_str());
  errno = cause;
  return false;
}

}  // namespace

std::string source_name(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_file(const std::string& path, size_t max_bytes) {
  const OpenFile file{path == "-" ? stdin : std::fopen(path.c_str(), "rbe")};
  if (!file) throw BadInput("cannot read {}: {}", path, last_system_error());
  const auto check_size = [&](size_t size) {
    if (size <= max_bytes) return;
    throw BadInput("{} is larger than the limit of {} bytes", source_name(path),
                   format_number(static_cast<double>(max_bytes)));
  };
  std::string bytes;
  if (struct stat info{}; fstat(fileno(file.get()), &info) == 0 && S_ISREG(info.st_mode)) {
    check_size(info.st_size);
    bytes.reserve(info.st_size);
  }
  std::array<char, 16384> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) {
    throw BadInput("cannot read {}: {}", source_name(path), last_system_error());
  }
  return bytes;
}

std::string decode_text(std::string_view bytes, std::string_view source) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = is_utf16 ? from_utf16(bytes, source) : std::string(bytes);
  if (text.find('\0') != std::string::npos) {
    throw BadInput(
        "{} holds a zero byte: it is not text, or UTF-16 without a byte-order mark; save it as "
        "UTF-8",
        source);
  }
  boost::replace_all(text, "\r\n", "\n");
  boost::replace_all(text, "\r", "\n");
  boost::replace_all(text, "\n\uFEFF", "\n");  // Files that were joined have a mark each.
  while (text.starts_with("\uFEFF")) text.erase(0, 3);
  return text;
}

std::string read_text_file(const std::string& path, size_t max_bytes) {
  return decode_text(read_file(path, max_bytes), source_name(path));
}

void write_file(const std::string& path, std::string_view content) {
  struct stat old{};
  bool written = false;
  if (path == "-") {
    written = write_all(stdout, content);
  } else if (stat(path.c_str(), &old) != 0) {
    written = replace_file(path, nullptr, content);
  } else if (S_ISREG(old.st_mode)) {
    // A symbolic link stays one.
    written = replace_file(std::filesystem::canonical(path), &old, content);
  } else {
    written = write_all(OpenFile{std::fopen(path.c_str(), "wbe")}.get(), content);
  }
  if (!written) {
    throw Error("cannot write {}: {}", path == "-" ? "standard output" : path, last_system_error());
  }
}

}  // namespace relayout
