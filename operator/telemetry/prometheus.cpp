#include "telemetry/prometheus.h"

#include <algorithm>
#include <optional>

#include "base/json.h"
#include "base/text.h"

namespace relayout::telemetry {
namespace {

constexpr std::string_view kBlanks = " \t\r";

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

bool take_sign(std::string_view& text, char sign) {
  skip_blanks(text);
  if (!text.starts_with(sign)) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r{}=,\""));
  text.remove_prefix(word.size());
  return word;
}

std::optional<std::string> take_quoted(std::string_view& text) {
  if (!take_sign(text, '"')) return std::nullopt;
  std::string value;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      text.remove_prefix(at + 1);
      return value;
    }
    const bool escaped = text[at] == '\\' && at + 1 < text.size();
    if (escaped) ++at;
    value += escaped && text[at] == 'n' ? '\n' : text[at];
  }
  return std::nullopt;
}

// From after the opening brace.
bool take_labels(std::string_view& text, Sample& sample) {
  while (!take_sign(text, '}')) {
    const std::string_view key = take_word(text);
    if (key.empty() || !take_sign(text, '=')) return false;
    auto value = take_quoted(text);
    if (!value || !sample.labels.emplace(key, std::move(*value)).second) return false;
    if (!take_sign(text, ',')) return take_sign(text, '}');
  }
  return true;
}

std::optional<double> parse_value(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  return to_number<double>(word);
}

}  // namespace

std::string_view Sample::label(std::string_view key) const {
  const auto found = labels.find(key);
  return found == labels.end() ? std::string_view() : found->second;
}

std::vector<Sample> parse_exposition(std::string_view text,
                                     const std::vector<std::string_view>& names) {
  std::vector<Sample> samples;
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    std::string_view line = text.substr(0, end);
    const std::string_view name = take_word(line);
    if (name.empty() || name.starts_with('#')) continue;
    if (!names.empty() && std::ranges::find(names, name) == names.end()) continue;

    Sample sample{.name = std::string(name)};
    if (take_sign(line, '{') && !take_labels(line, sample)) continue;
    // A timestamp or an exemplar may follow.
    const auto value = parse_value(take_word(line));
    if (!value || !(line.empty() || kBlanks.find(line.front()) != kBlanks.npos)) continue;
    sample.value = *value;
    samples.push_back(std::move(sample));
  }
  return samples;
}

std::vector<Sample> parse_query_reply(std::string_view body) {
  const Json reply = parse_json(body, "the reply to a query");
  if (dig_string(reply, {"status"}) != "success") {
    throw Error("the query failed: {}", ellipsize(dig_string(reply, {"error"}), 200));
  }
  if (dig_string(reply, {"data", "resultType"}) != "vector") {
    throw Error("the query did not give a vector");
  }
  std::vector<Sample> samples;
  for (const Json& series : dig(reply, {"data", "result"})) {
    const Json& point = dig(series, {"value"});
    if (!point.is_array() || point.size() != 2 || !point[1].is_string()) continue;
    const auto value = parse_value(point[1].get_ref<const std::string&>());
    if (!value) continue;

    Sample sample{.name = dig_string(series, {"metric", "__name__"}), .value = *value};
    for (const auto& label : dig(series, {"metric"}).items()) {
      if (label.key() == "__name__" || !label.value().is_string()) continue;
      sample.labels[label.key()] = label.value().get<std::string>();
    }
    samples.push_back(std::move(sample));
  }
  return samples;
}

}  // namespace relayout::telemetry
