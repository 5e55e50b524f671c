#include "engines/writer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "api/names.h"
#include "base/redact.h"
#include "base/text.h"

namespace relayout::engines {
namespace {

bool same_value(std::string_view a, std::string_view b) {
  return a == b || (parse_number(a) && parse_number(a) == parse_number(b)) ||
         (is_true(a) && is_true(b)) || (is_false(a) && is_false(b));
}

}  // namespace

Writer::Writer(const Engine& engine, const api::Engine& given, Start start)
    : engine_(engine), spec_(given), start_(std::move(start)) {
  line_.command = given.command.empty() ? engine.commands.front() : given.command;
  given_ = engine.flags.parse(given.args);
  for (const Argument& argument : given_) {
    origins_.push_back({fmt::format("engine.args[{}]", argument.position), true});
  }
  add_given_command();
  add_given_variables();

  for (const Argument& argument : given_) {
    if (!argument.flag.empty()) continue;
    if (argument.words[0].starts_with("--")) {
      refuse(argument, "is one word; make the flag and its value two entries, or join them by =");
    } else if (argument.position == 0) {
      refuse(argument,
             "is not a flag; the command goes in engine.command, the model in model.source");
    }
  }
}

void Writer::add_given_command() {
  const std::span<const std::string> command = spec_.command;
  const std::optional<size_t> length = command_length(engine_, command);
  if (!length) return;
  for (Argument& argument : engine_.flags.parse(command.subspan(*length))) {
    origins_.push_back({fmt::format("engine.command[{}]", *length + argument.position)});
    given_.push_back(std::move(argument));
  }
}

void Writer::add_given_variables() {
  for (size_t index = 0; index < spec_.env.size(); ++index) {
    const Json& entry = spec_.env[index];
    if (auto argument = engine_.flags.from_variable(dig_string(entry, {"name"}),
                                                    dig_string(entry, {"value"}))) {
      origins_.push_back({fmt::format("engine.env[{}]", index)});
      given_.push_back(std::move(*argument));
    }
  }
}

Argument Writer::meaning(std::string_view flag) const {
  const std::string word(flag);
  return engine_.flags.parse({&word, 1}).front();
}

std::vector<const Argument*> Writer::uses(std::string_view flag) const {
  const std::string name = meaning(flag).flag;
  std::vector<const Argument*> found;
  for (const Argument& argument : given_) {
    if (argument.flag == name) found.push_back(&argument);
  }
  return found;
}

const Argument* Writer::given(std::string_view flag) const {
  return find_last(given_, meaning(flag).flag);
}

std::string Writer::given_text(std::string_view flag) const {
  const Argument* use = given(flag);
  return use && !use->values.empty() ? use->values[0] : "";
}

void Writer::add_positional(std::string word) {
  line_.args.push_back(escape_dollars(std::move(word)));
}

void Writer::set(std::string_view field, std::string_view flag, const std::string& value) {
  if (const Flag* known = engine_.flags.find(flag); known && !known->allows(value)) {
    unsupported(field, fmt::format("it has no {} \"{}\"; use {}", flag, value,
                                   join_words(known->choices, "or")));
  }
  const std::string escaped = escape_dollars(value);
  allow_only(field, flag, escaped);
  suggest(flag, escaped);
}

void Writer::set_size(std::string_view field, std::string_view flag, int size) {
  if (size > 1) return set(field, flag, std::to_string(size));
  for (const Argument* use : uses(flag)) {
    if (use->values == std::vector<std::string>{"1"}) continue;
    refuse(*use, fmt::format("needs more GPUs than a worker holds; remove it, and set {}", field));
  }
}

void Writer::set_leader(std::string_view flag, std::string_view suffix) {
  forbid("gpus.perNode", {flag});
  suggest(flag, fmt::format("$({}){}", api::kLeaderAddressVariable, suffix));
}

void Writer::set_switch(std::string_view field, std::string_view flag) {
  const bool negated = meaning(flag).negated;
  for (const Argument* use : uses(flag)) {
    if (use->negated != negated) contradiction(*use, field, flag);
  }
  suggest(flag);
}

void Writer::set_json(std::string_view field, std::string_view flag, Json value) {
  for (Json& part : value) {
    if (part.is_string()) part = escape_dollars(part.get<std::string>());
  }
  const std::string ours = fmt::format("{} {}", flag, dump(value));
  for (const Argument* use : uses(flag)) {
    const Json theirs = json_value({use, 1}, flag);
    bool agrees = theirs.is_object() && origins_[use - given_.data()].in_args;
    for (const auto& [key, wanted] : value.items()) {
      agrees = agrees && theirs.value(key, wanted) == wanted;
    }
    if (!agrees) contradiction(*use, field, ours);
  }
  if (const Json theirs = given_json(flag); theirs.is_object()) value.update(theirs);
  omit(flag);
  line_.args.insert(line_.args.end(), {std::string(flag), dump(value)});
}

bool Writer::check_variable(std::string_view field, std::string_view name,
                            const std::string* value) {
  bool found = false;
  for (size_t index = 0; index < spec_.env.size(); ++index) {
    const Json& entry = spec_.env[index];
    if (dig_string(entry, {"name"}) != name) continue;
    found = true;
    if (!field.empty() && !(value && same_value(dig_string(entry, {"value"}), *value))) {
      problems_.push_back({fmt::format("engine.env[{}]", index),
                           fmt::format("{} contradicts {}; remove one of them", name, field)});
    }
  }
  return found;
}

void Writer::set_variable(std::string_view field, std::string_view name, const std::string& value) {
  if (!check_variable(field, name, &value)) line_.env.emplace_back(name, value);
}

void Writer::suggest_variable(std::string_view name, std::string value) {
  if (!check_variable({}, name, nullptr)) line_.env.emplace_back(name, std::move(value));
}

void Writer::forbid_variable(std::string_view field, std::string_view name) {
  check_variable(field, name, nullptr);
}

void Writer::suggest(std::string_view flag, std::optional<std::string> value) {
  if (given(flag)) return;
  line_.args.emplace_back(flag);
  if (value) line_.args.push_back(std::move(*value));
}

bool Writer::suggest_if_known(std::string_view flag, std::optional<std::string> value) {
  if (given(flag)) return true;
  if (std::ranges::count(start_.omitted_flags, flag) > 0) return false;
  line_.default_flags.emplace_back(flag);
  suggest(flag, std::move(value));
  return true;
}

void Writer::suggest_command(std::vector<std::string> command) {
  if (spec_.command.empty()) line_.command = std::move(command);
}

void Writer::allow_only(std::string_view field, std::string_view flag, const std::string& value) {
  for (const Argument* use : uses(flag)) {
    if (use->values.empty() || !same_value(use->values[0], value)) {
      contradiction(*use, field, fmt::format("{} {}", flag, value));
    }
  }
}

void Writer::forbid(std::string_view field, std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) {
    for (const Argument* use : uses(flag)) {
      if (use->negated == meaning(flag).negated) contradiction(*use, field);
    }
  }
}

void Writer::forbid_value(std::string_view field, std::string_view flag, std::string_view value) {
  for (const Argument* use : uses(flag)) {
    if (!use->values.empty() && use->values[0] == value) contradiction(*use, field);
  }
}

void Writer::forbid_key(std::string_view field, std::string_view flag,
                        std::initializer_list<std::string_view> path) {
  for (const Argument* use : uses(flag)) {
    const Json value = json_value({use, 1}, flag);
    if (!dig(value, path).is_null()) contradiction(*use, field);
  }
}

void Writer::forbid_other_listener(std::string_view flag) {
  if (const Argument* use = given(flag)) {
    refuse(*use, "keeps out the gateway, which speaks plain HTTP to workers; remove it");
  }
}

void Writer::unsupported(std::string_view field, std::string_view why) {
  problems_.push_back({std::string(field), fmt::format("{} cannot express {}: {}", engine_.name,
                                                       field.substr(field.find('.') + 1), why)});
}

void Writer::fails_at_startup(std::string_view field, std::string_view why) {
  startup_failures_.push_back(
      {std::string(field), fmt::format("{} would not start: {}", engine_.name, why)});
}

void Writer::check_nodes_hold_whole(const api::Topology& topology, int gpus,
                                    std::string_view part) {
  if (gpus % topology.gpus_per_pod == 0 || topology.gpus_per_pod % gpus == 0) return;
  fails_at_startup(
      "gpus.perNode",
      fmt::format("Pods of {} would cut {} of {} unevenly; use a divisor or a multiple of {}",
                  count_of(topology.gpus_per_pod, "GPU"), part, gpus, gpus));
}

void Writer::refuse(const Argument& argument, std::string_view why) {
  const std::string words = fmt::to_string(fmt::join(redact_words(argument.words), " "));
  problems_.push_back({origins_[&argument - given_.data()].field,
                       fmt::format("\"{}\" {}", ellipsize(words, 200), why)});
}

void Writer::contradiction(const Argument& argument, std::string_view field,
                           std::string_view need) {
  const std::string detail = need.empty() ? "" : fmt::format(", which gives {}", need);
  refuse(argument, fmt::format("contradicts {}{}; remove it", field, detail));
}

CommandLine Writer::finish() const {
  CommandLine line = line_;
  for (size_t index = 0; index < given_.size(); ++index) {
    const Argument& argument = given_[index];
    if (!origins_[index].in_args || std::ranges::count(replaced_flags_, argument.flag)) continue;
    line.args.insert(line.args.end(), argument.words.begin(), argument.words.end());
  }
  return line;
}

}  // namespace relayout::engines
