#include "bench/answers.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text.h"

namespace relayout::bench {
namespace {

// A looping list keeps counting, so the numbers of its items go.
std::string without_item_numbers(std::string_view text) {
  std::string plain;
  for (std::string_view line : split(text, '\n')) {
    const size_t digits = line.find_first_not_of("0123456789");
    if (digits > 0 && digits != line.npos && line.substr(digits).starts_with(". ")) {
      line.remove_prefix(digits);
    }
    plain.append(line).push_back('\n');
  }
  if (!plain.empty()) plain.pop_back();
  // The cut may fall within the next number. A longer line of digits or dots may be the loop.
  constexpr size_t kLongestNumber = 5;
  const size_t last = plain.find_last_not_of("0123456789.");
  if (last != plain.npos && plain[last] == '\n' && plain.size() - last - 1 <= kLongestNumber) {
    plain.resize(last);
  }
  return plain;
}

// Of a text of `size` bytes, the last `run` repeat with this period.
bool is_loop(size_t period, size_t run, size_t size) {
  constexpr size_t kLongRun = 400;
  constexpr size_t kClearMargin = 48;
  constexpr size_t kParagraph = 200;
  if (run == size && run >= 12 * period) return true;
  if (run >= 3 * period && run >= kLongRun) return true;
  // Under a short limit, a loop must clearly outweigh the rest, which a ruled line does not.
  const size_t times = period >= kParagraph ? 2 : 3;
  return run >= times * period && run >= size - run + kClearMargin;
}

}  // namespace

bool mentions_in_order(std::string_view text, std::span<const std::string> words) {
  std::string spaced = to_lower(text);
  std::ranges::replace_if(spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  auto wanted = words.begin();
  for (const std::string_view word : split(spaced, ' ')) {
    if (wanted != words.end() && word == *wanted) ++wanted;
  }
  return wanted == words.end();
}

bool repeats_itself(std::string_view text) {
  constexpr size_t kLongestPiece = 200;
  constexpr size_t kTimes = 6;
  constexpr size_t kShortestRun = 48;
  for (size_t period = 1; period <= kLongestPiece; ++period) {
    size_t run = period;
    for (size_t at = period; at < text.size(); ++at) {
      run = text[at] == text[at - period] ? run + 1 : period;
      if (run >= std::max(kTimes * period, kShortestRun)) return true;
    }
  }
  return false;
}

bool ends_in_loop(std::string_view text) {
  constexpr size_t kLongestTail = size_t{64} << 10;
  // What a server sends for a character that the limit cut in two.
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  for (int i = 0; i < 3 && text.ends_with(kReplacement); ++i)
    text.remove_suffix(kReplacement.size());
  std::string tail =
      without_item_numbers(text.substr(text.size() - std::min(text.size(), kLongestTail)));
  std::ranges::reverse(tail);

  // Knuth, Morris and Pratt's table gives the shortest period of every ending in one pass.
  std::vector<size_t> border(tail.size() + 1);
  for (size_t run = 2, matched = 0; run <= tail.size(); ++run) {
    while (matched > 0 && tail[run - 1] != tail[matched]) matched = border[matched];
    if (tail[run - 1] == tail[matched]) ++matched;
    border[run] = matched;
    if (is_loop(run - matched, run, tail.size())) return true;
  }
  return false;
}

int64_t fewest_tokens_in(std::string_view text) {
  constexpr int64_t kWideCharactersInAToken = 4;
  int64_t words = 0;
  int64_t wide = 0;
  bool in_word = false;
  for (const unsigned char c : text) {
    const bool is_letter = c >= 0x80 || std::isalnum(c) != 0;
    words += is_letter && !in_word ? 1 : 0;
    wide += c >= 0xE0 ? 1 : 0;
    in_word = is_letter;
  }
  return std::min(std::max(words, wide / kWideCharactersInAToken), std::ssize(text) / 4);
}

}  // namespace relayout::bench
