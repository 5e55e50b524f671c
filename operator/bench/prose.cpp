#include "bench/prose.h"

#include <cctype>
#include <string_view>
#include <vector>

#include "base/random.h"
#include "base/text.h"

namespace relayout::bench {
namespace {

// In a sentence pattern, a capital letter stands for one entry of the word list that it names.
constexpr std::string_view kPatterns =
    "T, the P V the A O L.|"
    "the A P V the O, and the P I M.|"
    "nobody L knew why the P had V the O.|"
    "when the P V the A O, the P I L.|"
    "the P said that the O was A, although the P thought it A.|"
    "there was one A O L, and the P V it M.|"
    "T, the P I M while the P V the O.|"
    "it was the P who first V the O L.|"
    "because the O was so A, the P I L and V the A O instead.|"
    "the P asked whether the P had V the O, but the P only I.|"
    "of all the things that the P V L, the O seemed the most A.|"
    "T, the A O still lay L, where the P had V it.";

constexpr std::string_view kPeople =
    "baker|captain|clerk|cook|doctor|engineer|farmer|ferryman|gardener|guard|historian|innkeeper|"
    "judge|keeper|librarian|mason|mayor|merchant|miller|musician|neighbour|nurse|painter|pilot|"
    "printer|sailor|scholar|shepherd|soldier|stranger|student|surveyor|tailor|teacher|traveller|"
    "weaver|widow|carpenter|apprentice|messenger";

constexpr std::string_view kObjects =
    "anchor|barrel|basket|bell|blanket|boat|book|bottle|bridge|candle|carpet|cart|chair|chest|"
    "clock|coat|compass|contract|curtain|diary|door|drawing|engine|fence|flag|gate|hammer|kettle|"
    "key|ladder|lantern|ledger|letter|map|mirror|net|parcel|piano|portrait|rope|saddle|sail|"
    "telescope|ticket|violin|wagon|wheel|window";

constexpr std::string_view kAdjectives =
    "ancient|bright|careful|cold|common|curious|dark|distant|dusty|empty|faded|familiar|famous|"
    "fragile|gentle|grey|heavy|honest|humble|large|lonely|modest|narrow|new|odd|old|pale|patient|"
    "plain|precious|quiet|rough|silent|simple|small|splendid|steady|strange|useful|weary";

constexpr std::string_view kTransitiveVerbs =
    "admired|borrowed|bought|built|carried|cleaned|covered|described|discovered|dropped|examined|"
    "found|guarded|inherited|kept|left|lifted|lost|measured|mended|moved|noticed|opened|ordered|"
    "painted|polished|promised|remembered|repaired|replaced|returned|sold|studied|watched|weighed";

constexpr std::string_view kIntransitiveVerbs =
    "agreed|argued|arrived|complained|hesitated|hurried|laughed|lingered|listened|nodded|paused|"
    "rested|sang|sighed|slept|smiled|spoke|waited|wandered|whispered|worked";

constexpr std::string_view kManners =
    "again|at last|at once|by accident|calmly|carefully|cheerfully|for an hour|in a hurry|"
    "in secret|in silence|proudly|reluctantly|slowly|twice|with great care|without a word";

constexpr std::string_view kLocations =
    "above the harbour|across the valley|along the canal|at the crossroads|at the station|"
    "behind the school|below the tower|beside the river|beyond the orchard|by the old mill|"
    "in the cellar|in the courtyard|in the forest|in the kitchen|in the market|in the village|"
    "near the coast|on the hill|on the island|outside the theatre|under the stairs";

constexpr std::string_view kTimes =
    "a week later|after the harvest|after the storm|at dawn|at noon|before supper|by evening|"
    "during the fair|early in spring|in the autumn|late that night|long ago|meanwhile|"
    "on the third day|one morning|soon afterwards|that winter|the following year";

// Null for a character that stands for itself.
const std::vector<std::string_view>* word_list(char symbol) {
  static constexpr std::string_view kSymbols = "POAVIMLT";
  static const std::vector<std::string_view> lists[] = {split(kPeople, '|'),
                                                        split(kObjects, '|'),
                                                        split(kAdjectives, '|'),
                                                        split(kTransitiveVerbs, '|'),
                                                        split(kIntransitiveVerbs, '|'),
                                                        split(kManners, '|'),
                                                        split(kLocations, '|'),
                                                        split(kTimes, '|')};
  const size_t index = kSymbols.find(symbol);
  return index == std::string_view::npos ? nullptr : &lists[index];
}

void append_sentence(Random& random, std::string& text) {
  static const auto patterns = split(kPatterns, '|');
  const size_t start = text.size();
  for (const char symbol : random.pick(patterns)) {
    if (const auto* words = word_list(symbol)) {
      text += random.pick(*words);
    } else {
      text += symbol;
    }
  }
  text[start] = static_cast<char>(std::toupper(text[start]));
}

}  // namespace

std::string generate_prose(uint64_t seed, size_t bytes) {
  constexpr int kSentencesInAParagraph = 7;
  Random random{seed};
  std::string text;
  while (text.size() < bytes) {
    append_sentence(random, text);
    text += random.below(kSentencesInAParagraph) == 0 ? "\n\n" : " ";
  }
  return text;
}

}  // namespace relayout::bench
