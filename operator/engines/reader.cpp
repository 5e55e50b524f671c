#include "engines/reader.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace relayout::engines {

Reader::Reader(const Engine& engine, std::span<const std::string> args, const Variables& env) {
  // Variables come first, since a flag overrules its variable.
  for (const auto& [name, value] : env) {
    if (auto argument = engine.flags.from_variable(name, value)) {
      arguments_.push_back(std::move(*argument));
    }
  }
  variables_ = env;
  for (Argument& argument : engine.flags.parse(args)) arguments_.push_back(std::move(argument));
}

std::optional<std::string> Reader::peek_text(std::string_view flag) const {
  const Argument* argument = peek(flag);
  if (!argument || argument->values.empty() || !argument->key.empty()) return std::nullopt;
  return argument->values[0];
}

std::optional<int> Reader::peek_count(std::string_view flag) const {
  const double number = parse_number(peek_text(flag).value_or("")).value_or(0);
  if (number < 1 || number > std::numeric_limits<int>::max() || number != std::floor(number)) {
    return std::nullopt;
  }
  return static_cast<int>(number);
}

void Reader::drop(std::string_view flag) {
  for (const Argument& argument : arguments_) {
    if (argument.flag == flag && !argument.variable.empty()) take_variable(argument.variable);
  }
  std::erase_if(arguments_, [&](const Argument& argument) { return argument.flag == flag; });
}

std::optional<std::string> Reader::take_text(std::string_view flag) {
  auto text = peek_text(flag);
  if (text) drop(flag);
  return text;
}

std::optional<std::string> Reader::take_choice(std::string_view flag) {
  const Argument* argument = peek(flag);
  return argument && argument->error.empty() ? take_text(flag) : std::nullopt;
}

std::optional<int> Reader::take_count(std::string_view flag) {
  const auto count = peek_count(flag);
  if (count) drop(flag);
  return count;
}

std::optional<int> Reader::take_index(std::string_view flag) {
  if (peek_text(flag) != "0") return take_count(flag);
  drop(flag);
  return 0;
}

std::optional<double> Reader::take_fraction(std::string_view flag) {
  const double number = parse_number(peek_text(flag).value_or("")).value_or(0);
  if (number <= 0 || number > 1) return std::nullopt;
  drop(flag);
  return number;
}

std::optional<bool> Reader::take_switch(std::string_view flag) {
  const Argument* argument = peek(flag);
  if (!argument || !argument->error.empty()) return std::nullopt;
  const bool on = !argument->negated;
  drop(flag);
  return on;
}

std::optional<std::string> Reader::take_positional() {
  const auto found = std::ranges::find(arguments_, "", &Argument::flag);
  if (found == arguments_.end()) return std::nullopt;
  std::string word = std::move(found->words[0]);
  arguments_.erase(found);
  return word;
}

std::optional<std::string> Reader::take_variable(std::string_view name) {
  std::optional<std::string> value;
  for (const auto& variable : variables_) {
    if (variable.first == name) value = variable.second;
  }
  std::erase_if(variables_, [&](const auto& variable) { return variable.first == name; });
  return value;
}

bool Reader::take_nodes(std::string_view flag, api::WorkerSpec& workers) {
  const api::Layout& layout = workers.layout;
  const double gpus = 1.0 * layout.tensor_parallel * layout.ranks() * layout.stages();
  const int nodes = peek_count(flag).value_or(1);
  if (nodes == 1 || gpus > std::numeric_limits<int>::max() || std::fmod(gpus, nodes) != 0)
    return false;
  drop(flag);
  workers.gpus.per_node = layout.gpus_per_replica() / nodes;
  return true;
}

void Reader::replace_json(std::string_view flag, const Json& rest) {
  drop(flag);
  if (rest.empty()) return;
  const std::string name(flag);
  arguments_.push_back(
      {.flag = name, .values = {dump(rest)}, .known = true, .words = {name, dump(rest)}});
}

}  // namespace relayout::engines
