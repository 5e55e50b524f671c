#include "base/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"

namespace relayout {
namespace {

std::string fold_spelling(std::string_view word) {
  std::string folded = to_lower(word);
  std::erase_if(folded, [](char letter) { return letter == '-' || letter == '_'; });
  return folded;
}

constexpr size_t kLongestWord = 128;

// Insertions, deletions, substitutions, and swaps of neighbours; `limit` if there are more. Most
// choices are far away, and are given up after a few letters.
size_t edit_distance(std::string_view a, std::string_view b, size_t limit) {
  if (a.size() >= b.size() + limit || b.size() >= a.size() + limit) return limit;
  // Three rows of the table in turn: row[j] is the distance from a's first i letters to b's first
  // j.
  std::array<std::array<size_t, kLongestWord + 1>, 3> rows;
  std::iota(rows[0].begin(), rows[0].begin() + b.size() + 1, 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i + 2) % 3];
    const auto& two_above = rows[(i + 1) % 3];
    size_t least = row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(std::min(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
      least = std::min(least, row[j]);
    }
    if (least >= limit) return limit;
  }
  return std::min(rows[a.size() % 3][b.size()], limit);
}

}  // namespace

std::optional<std::string> closest_match(std::string_view typed,
                                         const std::vector<std::string>& choices) {
  if (typed.size() > kLongestWord) return std::nullopt;
  const std::string word = fold_spelling(typed);
  std::optional<std::string> best;
  size_t best_distance = std::max<size_t>(1, word.size() / 3) + 1;
  for (const std::string& choice : choices) {
    if (choice.size() > kLongestWord) continue;
    const size_t distance = edit_distance(word, fold_spelling(choice), best_distance);
    if (distance < best_distance) {
      best = choice;
      best_distance = distance;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& choices) {
  const auto match = closest_match(typed, choices);
  return match ? fmt::format("; did you mean \"{}\"?", *match) : "";
}

}  // namespace relayout
