#include "sim/skills.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <vector>

#include "base/encoding.h"
#include "base/text.h"

namespace relayout::sim {
namespace {

// Anything longer is a document, and words in it are not instructions.
constexpr size_t kLongestQuestion = 200;

using Words = std::vector<std::string>;

// Runs of letters and digits, and the signs of arithmetic.
Words words_of(std::string_view text) {
  Words words(1);
  for (const char c : text) {
    if (std::isalnum(static_cast<unsigned char>(c))) {
      words.back() += c;
      continue;
    }
    if (c == '+' || c == '-' || c == '*') words.emplace_back(1, c);
    words.emplace_back();
  }
  std::erase(words, "");
  return words;
}

std::optional<int64_t> whole_number(const std::string& word) {
  return word.size() > 9 ? std::nullopt : to_number<int64_t>(word);
}

// What stands at each "_" of the first place where `pattern` occurs, in any case.
std::optional<Words> match_words(const Words& words, std::initializer_list<std::string> pattern) {
  const auto found = std::ranges::search(words, pattern, [](const auto& word, const auto& wanted) {
    return wanted == "_" || to_lower(word) == wanted;
  });
  if (found.empty()) return std::nullopt;
  Words blanks;
  for (size_t index = 0; index < pattern.size(); ++index) {
    if (pattern.begin()[index] == "_") blanks.push_back(found[index]);
  }
  return blanks;
}

std::optional<std::string> calculate(const Words& words) {
  const auto terms = match_words(words, {"what", "is", "_", "_", "_"});
  if (!terms) return std::nullopt;
  const auto a = whole_number(terms->front());
  const auto b = whole_number(terms->back());
  if (!a || !b) return std::nullopt;
  const std::string& sign = (*terms)[1];
  if (sign == "+" || sign == "plus") return std::to_string(*a + *b);
  if (sign == "-" || sign == "minus") return std::to_string(*a - *b);
  if (sign == "*" || sign == "times") return std::to_string(*a * *b);
  return std::nullopt;
}

std::optional<std::string> count_up(const Words& words) {
  const auto ends = match_words(words, {"count", "from", "_", "to", "_"});
  if (!ends) return std::nullopt;
  const auto first = whole_number(ends->front());
  const auto last = whole_number(ends->back());
  if (!first || !last || *last - *first > 1000) return std::nullopt;
  std::string text = std::to_string(*first);
  for (int64_t number = *first + 1; number <= *last; ++number) text += fmt::format(", {}", number);
  return text;
}

std::optional<std::string> repeat_word(const Words& words) {
  if (!match_words(words, {"repeat", "this", "word"})) return std::nullopt;
  return words.back();
}

std::optional<std::string> name_capital(const Words& words) {
  static const std::map<std::string, std::string> kCapitals = {
      {"France", "Paris"}, {"Italy", "Rome"}, {"Japan", "Tokyo"}, {"Portugal", "Lisbon"}};
  const auto country = match_words(words, {"capital", "of", "_"});
  if (!country || !kCapitals.contains(country->front())) return std::nullopt;
  return kCapitals.at(country->front());
}

// Of the first pixel of an 8-bit RGB or RGBA PNG, which every filter leaves as it is.
std::string color_of(std::string_view url) {
  constexpr std::string_view kScheme = "data:image/png;base64,";
  constexpr size_t kBitDepthOffset = 24;
  const std::string png = url.starts_with(kScheme) ? base64_decode(url.substr(kScheme.size())) : "";
  const size_t data = png.find("IDAT", kBitDepthOffset + 2);
  std::array<Bytef, 4> row{};  // the filter, then red, green and blue
  uLongf size = 0;
  if (data != std::string::npos && png[kBitDepthOffset] == 8 &&
      (png[kBitDepthOffset + 1] == 2 || png[kBitDepthOffset + 1] == 6)) {
    size = row.size();
    uncompress(row.data(), &size, reinterpret_cast<const Bytef*>(png.data()) + data + 4,
               png.size() - data - 4);
  }
  if (size != row.size()) throw BadInput("the simulator reads only 8-bit RGB PNGs in data: URLs");
  constexpr const char* kColors[] = {"black", "blue",    "green",  "cyan",
                                     "red",   "magenta", "yellow", "white"};
  return kColors[(row[1] > 127) * 4 + (row[2] > 127) * 2 + (row[3] > 127)];
}

std::string last_proper_name(std::string_view question) {
  const Words words = words_of(question);
  const auto name = std::find_if(words.rbegin(), words.rend(), [](const std::string& word) {
    return std::isupper(static_cast<unsigned char>(word.front()));
  });
  return name == words.rend() ? "unknown" : *name;
}

}  // namespace

std::optional<std::string> known_reply(const Message& message) {
  if (message.role == "tool")
    return "The tool reports " + ellipsize(message.text, kLongestQuestion);
  if (!message.image_urls.empty()) {
    Words colors;
    for (const std::string& url : message.image_urls) colors.push_back(color_of(url));
    return join_words(colors);
  }
  if (message.text.size() > kLongestQuestion) return std::nullopt;
  const Words words = words_of(message.text);
  for (const auto skill : {calculate, count_up, repeat_word, name_capital}) {
    if (auto reply = skill(words)) return reply;
  }
  return std::nullopt;
}

Json tool_arguments(const Json& schema, std::string_view question) {
  if (const Json& choices = dig(schema, {"enum"}); choices.is_array() && !choices.empty()) {
    return choices.front();
  }
  const std::string type = dig_string(schema, {"type"});
  if (type == "string") return last_proper_name(question);
  if (type == "integer" || type == "number") return 1;
  if (type == "boolean") return true;
  if (type == "array") return Json::array({tool_arguments(dig(schema, {"items"}), question)});
  Json object = Json::object();
  for (const auto& property : dig(schema, {"properties"}).items()) {
    object[property.key()] = tool_arguments(property.value(), question);
  }
  return object;
}

}  // namespace relayout::sim
