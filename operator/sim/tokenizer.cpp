#include "sim/tokenizer.h"

#include <xxhash.h>

namespace relayout::sim {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool continues_character(char c) { return (c & 0xc0) == 0x80; }

// `text` is not empty.
size_t first_token_size(std::string_view text) {
  const char* const end = text.data() + text.size();
  const char* next = text.data();
  if (*next == ' ' && next + 1 != end) ++next;
  const char first = *next++;
  const auto take_up_to = [&](int most, bool (*belongs)(char)) {
    for (; most > 0 && next != end && belongs(*next); --most) ++next;
  };
  if (is_letter(first)) {
    take_up_to(7, is_letter);
  } else if (is_digit(first)) {
    take_up_to(2, is_digit);
  } else {
    take_up_to(3, continues_character);
  }
  return next - text.data();
}

}  // namespace

std::vector<std::string_view> split_tokens(std::string_view text) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    pieces.push_back(text.substr(0, first_token_size(text)));
    text.remove_prefix(pieces.back().size());
  }
  return pieces;
}

Token token_id(std::string_view piece) {
  return static_cast<Token>(XXH3_64bits(piece.data(), piece.size()) % kVocabularySize);
}

void append_tokens(std::string_view text, std::vector<Token>& tokens) {
  while (!text.empty()) {
    const size_t size = first_token_size(text);
    tokens.push_back(token_id({text.data(), size}));
    text.remove_prefix(size);
  }
}

std::vector<Block> blocks_of(std::span<const Token> tokens, std::string_view salt) {
  std::vector<Block> blocks;
  Block previous = XXH3_64bits(salt.data(), salt.size());
  for (; tokens.size() >= kBlockTokens; tokens = tokens.subspan(kBlockTokens)) {
    previous = XXH3_64bits_withSeed(tokens.data(), kBlockTokens * sizeof(Token), previous);
    blocks.push_back(previous);
  }
  return blocks;
}

}  // namespace relayout::sim
