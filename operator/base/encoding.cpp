#include "base/encoding.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <array>
#include <cctype>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace relayout {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;

unsigned char* as_bytes(const char* text) {
  return reinterpret_cast<unsigned char*>(const_cast<char*>(text));
}

z_stream stream_reading(std::string_view bytes) {
  z_stream stream{};
  stream.next_in = as_bytes(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  return stream;
}

}  // namespace

std::string short_hash(std::string_view bytes, size_t digits) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_bytes(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, "")).substr(0, digits);
}

std::string random_key() {
  std::array<unsigned char, 32> bits{};
  if (RAND_bytes(bits.data(), bits.size()) != 1) throw Error("the system has no randomness");
  return fmt::format("{:02x}", fmt::join(bits, ""));
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(as_bytes(text.data()), as_bytes(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string base64_decode(std::string_view text) {
  std::string packed{text};
  std::erase_if(packed, [](unsigned char letter) { return std::isspace(letter) != 0; });
  std::string bytes(packed.size(), '\0');
  const int size = EVP_DecodeBlock(as_bytes(bytes.data()), as_bytes(packed.data()),
                                   static_cast<int>(packed.size()));
  if (size < 0) throw BadInput("the value is not valid base64");
  bytes.resize(size - (packed.ends_with("==") ? 2 : packed.ends_with('=') ? 1 : 0));
  return bytes;
}

std::string gzip(std::string_view bytes) {
  z_stream stream = stream_reading(bytes);
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> release{&stream, deflateEnd};
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_out = as_bytes(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) throw Error("gzip ran out of memory");
  packed.resize(stream.total_out);
  return packed;
}

std::string gunzip(std::string_view bytes, size_t max_size) {
  z_stream stream = stream_reading(bytes);
  inflateInit2(&stream, kGzipWindowBits);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> release{&stream, inflateEnd};
  std::string plain;
  std::array<char, 16384> block{};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = as_bytes(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) throw BadInput("the gzip data is damaged");
    if (stream.total_out > max_size) {
      throw BadInput("it unpacks to more than the limit of {} bytes",
                     format_number(static_cast<double>(max_size)));
    }
    plain.append(block.data(), block.size() - stream.avail_out);
  }
  return plain;
}

}  // namespace relayout
