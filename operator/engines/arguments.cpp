#include "engines/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"

namespace relayout::engines {
namespace {

// From argparse's nargs.
Arity arity_of(std::string_view nargs) {
  if (nargs == "0") return {0, 0};
  if (nargs == "2") return {2, 2, "2 arguments"};
  if (nargs == "?") return {0, 1};
  if (nargs == "*") return {0, SIZE_MAX};
  if (nargs == "+") return {1, SIZE_MAX, "at least one argument"};
  return {};
}

// To argparse, a negative number and a word with a space in its name are values.
bool looks_like_flag(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return word.size() > 1 && word[0] == '-' && !parse_number(word) && name.find(' ') == name.npos;
}

std::string error_in_values(const Flag& flag, const std::vector<std::string>& values) {
  if (values.size() < flag.arity.least) {
    return fmt::format("argument {}: expected {}", flag.name, flag.arity.expected);
  }
  if (values.size() > flag.arity.most) {
    return fmt::format("argument {}: ignored explicit argument '{}'", flag.name, values[0]);
  }
  for (const std::string& value : values) {
    if (!flag.allows(value)) {
      return fmt::format("argument {}: invalid choice: '{}' (choose from {})", flag.name, value,
                         fmt::join(flag.choices, ", "));
    }
  }
  return "";
}

Json json_or_text(const std::string& text) {
  try {
    return parse_json(text, "");
  } catch (const BadInput&) {
    return text;
  }
}

// "a.b" and "1" give {"a": {"b": 1}}; a final "+" makes a list, and "8k" is a number.
Json nested_value(std::string_view key, const std::string& text) {
  Json value = json_or_text(text);
  if (key.ends_with('+')) {
    key.remove_suffix(1);
    value = split(text, ',');
  } else if (const double count = parse_number(text).value_or(-1);
             value.is_string() && count >= 0 && count < 0x1p53 && count == std::floor(count)) {
    value = static_cast<int64_t>(count);
  }
  const std::vector<std::string_view> parts = split(key, '.');
  constexpr size_t kMaxDepth = 16;
  if (parts.size() > kMaxDepth) return nullptr;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    value = Json::object({{*part, std::move(value)}});
  }
  return value;
}

void accumulate(Json& sum, const Json& part) {
  if (sum.is_object() && part.is_object()) {
    for (const auto& [key, value] : part.items()) accumulate(sum[key], value);
  } else if (sum.is_array() && part.is_array()) {
    sum.insert(sum.end(), part.begin(), part.end());
  } else {
    sum = part;
  }
}

}  // namespace

bool Flag::allows(std::string_view value) const {
  return choices.empty() || std::ranges::find(choices, value) != choices.end();
}

FlagTable::FlagTable(std::string_view text, Syntax syntax) : syntax_(syntax) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("# ")) release_ = line.substr(2, line.find(". ") - 2);
    if (!line.starts_with('-')) continue;
    Flag flag{.name = std::string(line.substr(0, line.find(' ')))};
    for (const std::string_view word : split(line, ' ')) {
      const std::string_view value = word.substr(word.find('=') + 1);
      if (word.starts_with("takes=")) {
        flag.arity = arity_of(value);
      } else if (word.starts_with("choices=")) {
        for (const std::string_view choice : split(value, ',')) flag.choices.emplace_back(choice);
      } else if (word.starts_with("variable=")) {
        flag.variable = value;
      } else {
        const bool negated = word.starts_with('!');
        spellings_.emplace(word.substr(negated ? 1 : 0), Spelling{flags_.size(), negated});
      }
    }
    flags_.push_back(std::move(flag));
  }
}

const Flag* FlagTable::find(std::string_view name) const {
  const auto found = spellings_.find(name);
  return found == spellings_.end() ? nullptr : &flags_[found->second.flag];
}

const Flag* FlagTable::identify(std::string name, Argument& argument) const {
  argument.flag = name;
  if (syntax_.underscores && name.starts_with("--")) std::ranges::replace(name, '_', '-');

  auto match = spellings_.find(name);
  if (match == spellings_.end() && syntax_.prefixes && name != "--") {
    std::vector<std::string> names;
    std::set<std::pair<size_t, bool>> meanings;
    const auto first = spellings_.lower_bound(name);
    for (auto it = first; it != spellings_.end() && it->first.starts_with(name); ++it) {
      names.push_back(it->first);
      meanings.emplace(it->second.flag, it->second.negated);
    }
    if (meanings.size() > 1) {
      argument.error =
          fmt::format("ambiguous option: {} could match {}", name, fmt::join(names, ", "));
      return nullptr;
    }
    if (meanings.size() == 1) match = first;
  }
  if (match == spellings_.end()) {
    argument.error = "unrecognized arguments: " + argument.flag;
    return nullptr;
  }
  const Flag& flag = flags_[match->second.flag];
  argument.flag = flag.name;
  argument.negated = match->second.negated;
  argument.known = true;
  return &flag;
}

void FlagTable::read_flag(std::span<const std::string> words, Argument& argument) const {
  std::string name = words[0];
  if (const size_t equals = name.find('='); syntax_.equals && equals != name.npos) {
    argument.values.push_back(name.substr(equals + 1));
    name.resize(equals);
  }
  if (!syntax_.dash_o.empty() && name.starts_with("-O")) {
    if (name.size() > 2) argument.values = {name.substr(2)};
    name = syntax_.dash_o;
  }
  if (const size_t dot = name.find('.'); syntax_.dotted_keys && dot != name.npos) {
    argument.key = name.substr(dot + 1);
    name.resize(dot);
  }
  const Flag* flag = identify(std::move(name), argument);
  const size_t most = flag ? flag->arity.most : SIZE_MAX;

  const bool attached = !argument.values.empty();
  for (const std::string& word : words.subspan(1)) {
    if (attached || argument.values.size() == most) break;
    if (looks_like_flag(word) && !(flag && syntax_.any_value)) break;
    argument.values.push_back(word);
    argument.words.push_back(word);
  }
  if (flag) argument.error = error_in_values(*flag, argument.values);
}

std::vector<Argument> FlagTable::parse(std::span<const std::string> words) const {
  std::vector<Argument> arguments;
  for (size_t next = 0; next < words.size(); next += arguments.back().words.size()) {
    Argument argument{.position = next, .words = {words[next]}};
    if (looks_like_flag(words[next])) {
      read_flag(words.subspan(next), argument);
    } else {
      argument.values = argument.words;
    }
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

std::optional<Argument> FlagTable::from_variable(std::string_view name,
                                                 const std::string& value) const {
  // A switch's variable has a twin with NO_ before its own name.
  std::string positive(name);
  if (const size_t no = positive.find("_NO_"); no != positive.npos) positive.erase(no, 3);
  for (const Flag& flag : flags_) {
    const bool is_switch = flag.arity.most == 0;
    const bool twin = is_switch && flag.variable != name && flag.variable == positive;
    if (flag.variable.empty() || (flag.variable != name && !twin)) continue;
    return Argument{.flag = flag.name,
                    .values = is_switch ? std::vector<std::string>{} : std::vector{value},
                    .negated = is_switch && (twin || !is_true(value)),
                    .known = true,
                    .words = {fmt::format("{}={}", name, value)},
                    .variable = std::string(name)};
  }
  return std::nullopt;
}

const Argument* find_last(std::span<const Argument> arguments, std::string_view flag) {
  const auto found = std::find_if(arguments.rbegin(), arguments.rend(),
                                  [&](const Argument& argument) { return argument.flag == flag; });
  return found == arguments.rend() ? nullptr : &*found;
}

Json json_value(std::span<const Argument> arguments, std::string_view flag) {
  Json sum;
  for (const Argument& argument : arguments) {
    if (argument.flag != flag) continue;
    if (argument.values.empty()) return nullptr;
    const std::string& text = argument.values[0];
    const Json part = argument.key.empty() ? json_or_text(text) : nested_value(argument.key, text);
    if (!part.is_object()) return nullptr;
    if (sum.is_null()) sum = Json::object();
    for (const auto& [written, value] : part.items()) {
      std::string key = written;
      std::ranges::replace(key, '-', '_');
      if (argument.key.empty() && value.is_array()) sum.erase(key);  // only dotted lists add up
      accumulate(sum[key], value);
    }
  }
  return sum;
}

std::optional<double> parse_number(std::string_view text) {
  double scale = 1;
  if (const size_t suffix = text.empty() ? text.npos : std::string_view("kmgKMG").find(text.back());
      suffix != text.npos) {
    scale = std::pow(suffix < 3 ? 1000 : 1024, suffix % 3 + 1);
    text.remove_suffix(1);
  }
  const auto number = to_number<double>(text);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  return scale == 1 ? *number : std::floor(*number * scale);
}

bool is_true(std::string_view text) {
  const std::string word = to_lower(text);
  return word == "1" || word == "true" || word == "yes" || word == "on" || word == "enabled";
}

bool is_false(std::string_view text) {
  const std::string word = to_lower(text);
  return word == "0" || word == "false" || word == "no" || word == "off" || word == "disabled";
}

}  // namespace relayout::engines
