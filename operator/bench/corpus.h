// A text from which documents are cut, measured in a server's tokens.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace relayout::bench {

// Tokens to a byte vary through a book, so it is measured in stretches of equal length, each by a
// sample from its start. Within a stretch, sizes are interpolated.
class Corpus {
 public:
  // At most `max_stretches` samples, of at most `sample_bytes` each. None is empty.
  static std::vector<std::string_view> samples(std::string_view text, size_t max_stretches,
                                               size_t sample_bytes);

  // `tokens_per_byte` has a positive entry for each of the samples. `text` must not be blank.
  Corpus(std::string text, std::vector<double> tokens_per_byte);

  // About `tokens` tokens, from between words where there are any, and always whole characters.
  // `position`, a share of 2^64, picks among the places where that many fit. A text that is too
  // short is repeated.
  std::string cut(uint64_t position, int64_t tokens) const;

  int64_t tokens() const { return static_cast<int64_t>(tokens_before_.back()); }

 private:
  size_t offset_of(double token) const;

  std::string text_;
  std::vector<double> tokens_before_;  // Each stretch, and the end.
};

}  // namespace relayout::bench
