// Builds an engine's command line, and holds the user's own arguments and variables against each
// setting as it goes. A `field` is a path below `spec`, for messages. A `flag` is any listed name.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engines/engine.h"

namespace relayout::engines {

// With one of these, an engine no longer answers plain HTTP on its port.
inline constexpr std::string_view kListenerFlags[] = {"--uds", "--ssl-keyfile", "--ssl-certfile",
                                                      "--ssl-key-file", "--ssl-cert-file"};

class Writer {
 public:
  Writer(const Engine& engine, const api::Engine& given, Start start = {});

  const Start& start() const { return start_; }

  void add_positional(std::string word);

  // These write a setting, unless the user has said the same.
  void set(std::string_view field, std::string_view flag, const std::string& value);
  template <typename Value>
  void set(std::string_view field, std::string_view flag, const std::optional<Value>& value) {
    if (value) set(field, flag, fmt::to_string(*value));
  }
  // A count of GPUs or nodes, which is 1 unless written. Only the field may raise it.
  void set_size(std::string_view field, std::string_view flag, int size);
  // The address of the replica's leader, and then `suffix`.
  void set_leader(std::string_view flag, std::string_view suffix = {});
  void set_switch(std::string_view field, std::string_view flag);
  // Other keys that the user gave to this flag are merged in: a second use would replace ours.
  void set_json(std::string_view field, std::string_view flag, Json value);
  void set_variable(std::string_view field, std::string_view name, const std::string& value);

  // These write a default that the user may replace.
  void suggest(std::string_view flag, std::optional<std::string> value = {});
  void suggest_command(std::vector<std::string> command);
  void suggest_variable(std::string_view name, std::string value);

  // The same, for a flag that is left out if the engine is too old for it. False if it is left out.
  bool suggest_if_known(std::string_view flag, std::optional<std::string> value = {});
  void note_that_streams_finish() { line_.finishes_streams = true; }

  // Leaves the user's own uses of a flag out of this Pod's command line.
  void omit(std::string_view flag) { replaced_flags_.emplace_back(flag); }
  void note_ranks_in_args(int ranks) { ranks_in_args_ = ranks; }
  int ranks_in_args() const { return ranks_in_args_; }

  // These write nothing, and refuse what would undo a setting.
  void allow_only(std::string_view field, std::string_view flag, const std::string& value);
  void forbid(std::string_view field, std::initializer_list<std::string_view> flags);
  void forbid_value(std::string_view field, std::string_view flag, std::string_view value);
  void forbid_key(std::string_view field, std::string_view flag,
                  std::initializer_list<std::string_view> path);
  void forbid_variable(std::string_view field, std::string_view name);
  // For a flag with which the usual routes are not served, by plain HTTP on the workers' port.
  void forbid_other_listener(std::string_view flag);

  // The engine cannot express the field; `why` ends with the way out.
  void unsupported(std::string_view field, std::string_view why);
  // The engine would exit at its start; `why` ends with the way out.
  void fails_at_startup(std::string_view field, std::string_view why);
  // Unless each Pod has whole parts of that many GPUs, or each part whole Pods, it would exit.
  void check_nodes_hold_whole(const api::Topology& topology, int gpus, std::string_view part);
  void refuse(const Argument& argument, std::string_view why);

  // The user's last use of a flag, or null.
  const Argument* given(std::string_view flag) const;
  // Its value, or else nothing.
  std::string given_text(std::string_view flag) const;
  // What the user's uses of a flag that takes JSON add up to.
  Json given_json(std::string_view flag) const { return json_value(given_, flag); }

  const std::vector<api::Problem>& problems() const { return problems_; }
  const std::vector<api::Problem>& startup_failures() const { return startup_failures_; }
  CommandLine finish() const;

 private:
  struct Origin {
    std::string field;
    bool in_args = false;
  };

  void add_given_command();
  void add_given_variables();
  std::vector<const Argument*> uses(std::string_view flag) const;
  Argument meaning(std::string_view flag) const;
  void contradiction(const Argument& argument, std::string_view field, std::string_view need = {});
  // Whether the user has set it at all.
  bool check_variable(std::string_view field, std::string_view name, const std::string* value);

  const Engine& engine_;
  const api::Engine& spec_;
  Start start_;
  // What the user wrote in args, command and env; `origins_` runs in step.
  std::vector<Argument> given_;
  std::vector<Origin> origins_;
  std::vector<std::string> replaced_flags_;
  int ranks_in_args_ = 1;
  CommandLine line_;
  std::vector<api::Problem> problems_;
  std::vector<api::Problem> startup_failures_;
};

}  // namespace relayout::engines
