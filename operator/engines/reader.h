// Hands an engine's flags out one at a time, to become settings. What is not taken stays an
// argument. A `flag` is the canonical name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engines/engine.h"

namespace relayout::engines {

// Which of a replica's nodes a command is for.
struct Place {
  int pod_index = 0;
  std::optional<std::string> leader_address;
};

class Reader {
 public:
  // Variables that stand for flags are read as those flags.
  Reader(const Engine& engine, std::span<const std::string> args, const Variables& env);

  const Argument* peek(std::string_view flag) const { return find_last(arguments_, flag); }
  std::optional<std::string> peek_text(std::string_view flag) const;
  std::optional<int> peek_count(std::string_view flag) const;

  // Each takes every use of the flag and gives the last, or takes nothing: when the flag is absent
  // or its value is not of the kind.
  std::optional<std::string> take_text(std::string_view flag);
  // A value that is among the flag's choices.
  std::optional<std::string> take_choice(std::string_view flag);
  std::optional<int> take_count(std::string_view flag);  // above zero
  std::optional<int> take_index(std::string_view flag);  // zero too
  std::optional<double> take_fraction(std::string_view flag);
  std::optional<bool> take_switch(std::string_view flag);  // false for the --no- form
  std::optional<std::string> take_positional();
  std::optional<std::string> take_variable(std::string_view name);
  // Sets gpus.per_node, if the flag names several nodes that share the layout's GPUs evenly.
  bool take_nodes(std::string_view flag, api::WorkerSpec& workers);
  void drop(std::string_view flag);

  Json peek_json(std::string_view flag) const { return json_value(arguments_, flag); }
  // Leaves only these keys to the flag.
  void replace_json(std::string_view flag, const Json& rest);

  const std::vector<Argument>& arguments() const { return arguments_; }
  const Variables& variables() const { return variables_; }
  Place& place() { return place_; }

 private:
  Place place_;
  std::vector<Argument> arguments_;
  Variables variables_;
};

}  // namespace relayout::engines
