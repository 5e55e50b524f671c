#include "gateway/keys.h"

#include <openssl/crypto.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "http/message.h"

namespace relayout::gateway {
namespace {

// Digests have one length, so comparing them does not give away a key's.
std::string key_digest(std::string_view key) { return short_hash(key, 64); }

std::vector<std::string> key_files(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    // A mounted Secret also has the folder ..data, which its files link into.
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> read_keys(const std::string& path) try {
  std::vector<std::string> keys;
  for (const std::string& file : key_files(path)) {
    const std::string text = read_text_file(file);
    for (const std::string_view line : split(text, '\n')) {
      if (!trim(line).empty() && !trim(line).starts_with('#')) keys.emplace_back(trim(line));
    }
  }
  return keys;
} catch (const std::filesystem::filesystem_error& error) {
  throw BadInput("{}: {}", path, error.code().message());
}

}  // namespace

KeyRing::KeyRing(std::string path) : path_(std::move(path)) {
  if (!configured()) return;
  store(read_keys(path_));
  if (first().empty()) spdlog::warn("{} holds no key, so none is accepted", path_);
}

bool KeyRing::accepts(std::string_view key) const {
  if (key.empty()) return false;
  const std::string offered = key_digest(key);
  const Lock lock(mutex_);
  bool accepted = false;
  for (const std::string& digest : digests_) {
    accepted |= CRYPTO_memcmp(digest.data(), offered.data(), digest.size()) == 0;
  }
  return accepted;
}

bool KeyRing::has_several() const {
  const Lock lock(mutex_);
  return std::ranges::adjacent_find(digests_, std::not_equal_to()) != digests_.end();
}

std::string KeyRing::first() const {
  const Lock lock(mutex_);
  return first_;
}

void KeyRing::reload() {
  if (!configured()) return;
  try {
    store(read_keys(path_));
    unreadable_ = false;
  } catch (const Error& error) {
    if (!unreadable_) spdlog::warn("keeping the keys last read: {}", error.what());
    unreadable_ = true;
  }
}

void KeyRing::store(std::vector<std::string> keys) {
  std::string first = keys.empty() ? "" : keys.front();
  for (std::string& key : keys) key = key_digest(key);
  const Lock lock(mutex_);
  if (keys == digests_) return;
  spdlog::info("read {} from {}", count_of(std::ssize(keys), "key"), path_);
  digests_ = std::move(keys);
  first_ = std::move(first);
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!http::equals_ignoring_case(authorization.substr(0, kScheme.size()), kScheme)) return {};
  return trim(authorization.substr(kScheme.size()));
}

}  // namespace relayout::gateway
