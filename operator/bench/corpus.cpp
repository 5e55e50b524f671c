#include "bench/corpus.h"

#include <algorithm>

#include "base/random.h"

namespace relayout::bench {
namespace {

// The nearest place before white space, or, in a script without any, between two characters.
size_t boundary_near(std::string_view text, size_t offset) {
  constexpr size_t kLongestWord = 16;
  if (offset == 0 || offset >= text.size()) return std::min(offset, text.size());
  const auto is_space = [&](size_t at) { return text[at] == ' ' || text[at] == '\n'; };
  for (size_t distance = 0; distance < kLongestWord; ++distance) {
    if (offset + distance < text.size() && is_space(offset + distance)) return offset + distance;
    if (distance < offset && is_space(offset - distance)) return offset - distance;
  }
  const auto continues_character = [&](size_t at) { return (text[at] & 0xC0) == 0x80; };
  while (offset < text.size() && continues_character(offset)) ++offset;
  return offset;
}

}  // namespace

std::vector<std::string_view> Corpus::samples(std::string_view text, size_t max_stretches,
                                              size_t sample_bytes) {
  const size_t count = std::clamp<size_t>((text.size() - 1) / sample_bytes + 1, 1, max_stretches);
  std::vector<std::string_view> samples;
  for (size_t stretch = 0; stretch < count; ++stretch) {
    const size_t begin = text.size() * stretch / count;
    const size_t end = std::min(begin + sample_bytes, text.size() * (stretch + 1) / count);
    const size_t from = boundary_near(text, begin);
    const size_t to = boundary_near(text, end);
    samples.push_back(to > from ? text.substr(from, to - from) : text.substr(begin, end - begin));
  }
  return samples;
}

Corpus::Corpus(std::string text, std::vector<double> tokens_per_byte)
    : text_(std::move(text)), tokens_before_{0} {
  const double stretch_bytes = static_cast<double>(text_.size()) / tokens_per_byte.size();
  for (const double density : tokens_per_byte) {
    tokens_before_.push_back(tokens_before_.back() + density * stretch_bytes);
  }
}

size_t Corpus::offset_of(double token) const {
  if (token >= tokens_before_.back()) return text_.size();
  const auto after = std::ranges::upper_bound(tokens_before_, token);
  const auto start = std::prev(after);
  const double stretches = (start - tokens_before_.begin()) + (token - *start) / (*after - *start);
  const double offset = stretches * text_.size() / (tokens_before_.size() - 1);
  return boundary_near(text_, static_cast<size_t>(offset));
}

std::string Corpus::cut(uint64_t position, int64_t wanted) const {
  std::string document;
  double left = static_cast<double>(std::max<int64_t>(wanted, 0));
  for (; left > tokens_before_.back(); left -= tokens_before_.back()) document += text_;
  const auto spare = static_cast<uint64_t>(tokens_before_.back() - left);
  const auto start = static_cast<double>(document.empty() ? Random::scale(position, spare + 1) : 0);
  const size_t from = offset_of(start);
  document.append(text_, from, std::max(from, offset_of(start + left)) - from);
  return document;
}

}  // namespace relayout::bench
