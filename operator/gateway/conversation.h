// Recognises a conversation from a request's body. Of what it says, only hashes leave this file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::gateway {

// Zero is no key. Replicas exchange keys, so changing how they are made costs cache misses for
// the length of an upgrade.
using Key = uint64_t;

Key session_key(std::string_view name);
Key model_key(std::string_view name);
// With an `owner`, a key that no other client arrives at.
Key response_key(std::string_view response_id, Key owner = 0);

struct Conversation {
  // A stored response that the request builds on. Only its worker has it.
  Key response = 0;
  // From a session header or prompt_cache_key.
  Key session = 0;
  // What a follow-up to this request will have among its `earlier`.
  Key whole = 0;
  // Requests that this one may be a follow-up to, the latest first.
  std::vector<Key> earlier;
  // Its first 1 KiB of text, 2 KiB, 4 KiB and so on, the longest first.
  std::vector<Key> prefixes;

  Key model = 0;
  std::string response_id;

  bool operator==(const Conversation&) const = default;
};

// This many bytes after a body must be readable, whatever they hold.
inline constexpr size_t kScanPadding = 64;

// Takes any bytes; what is not a JSON object gives nothing. The result depends on what the
// messages say, and not on key order, white space, escapes or the model's reasoning.
std::optional<Conversation> scan(std::string_view padded_body);

// The id in the first bytes of an answer from /v1/responses, streamed or not, once it is whole.
std::optional<std::string_view> find_response_id(std::string_view answer_start);

}  // namespace relayout::gateway
