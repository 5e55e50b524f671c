// Reads a command line the way that an engine's own parser does. The tables in flags/ come from
// the engines' releases (scripts/check-engine-flags). They hold names, arity and choices: the types
// of values are not checked.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace relayout::engines {

// How many values follow a flag.
struct Arity {
  size_t least = 1;
  size_t most = 1;
  std::string_view expected = "one argument";  // argparse's words, where there are too few
};

struct Flag {
  std::string name;  // the canonical spelling
  Arity arity;
  std::vector<std::string> choices;  // empty where any value goes
  std::string variable;              // an environment variable that also sets it

  bool allows(std::string_view value) const;
};

// The spellings that a parser accepts beyond a flag's listed names.
struct Syntax {
  bool equals = false;       // --flag=value
  bool prefixes = false;     // --tensor-par
  bool underscores = false;  // --tensor_parallel_size
  bool dotted_keys = false;  // --engram-config.cpu_offload
  bool any_value = false;    // a value may look like a flag
  std::string_view dash_o;   // the flag that -O3 stands for
};

// One flag with its values, or one positional word.
struct Argument {
  std::string flag;  // canonical where it is known, else as written; empty for a positional word
  std::vector<std::string> values;
  bool negated = false;            // written in the --no- form
  std::string key;                 // "cpu_offload" in --engram-config.cpu_offload
  bool known = false;              // the table has this flag
  std::string error;               // why the engine would refuse it; empty if it would not
  size_t position = 0;             // of its first word
  std::vector<std::string> words;  // as written
  std::string variable;            // set if it came from the environment
};

class FlagTable {
 public:
  // `text` is one of the files in flags/.
  FlagTable(std::string_view text, Syntax syntax);

  // Never throws, and every word ends up in exactly one Argument. An unknown flag takes the words
  // up to the next flag as its values.
  std::vector<Argument> parse(std::span<const std::string> words) const;

  // The flag that an environment variable sets, if any.
  std::optional<Argument> from_variable(std::string_view name, const std::string& value) const;

  // By any listed name; null if there is none.
  const Flag* find(std::string_view name) const;
  const std::vector<Flag>& flags() const { return flags_; }
  // "SGLang 0.5.23".
  const std::string& release() const { return release_; }

 private:
  struct Spelling {
    size_t flag;
    bool negated;
  };
  const Flag* identify(std::string name, Argument& argument) const;
  void read_flag(std::span<const std::string> words, Argument& argument) const;

  Syntax syntax_;
  std::string release_;
  std::vector<Flag> flags_;
  std::map<std::string, Spelling, std::less<>> spellings_;
};

// The last use of a canonical flag, which is the one that counts; null if there is none.
const Argument* find_last(std::span<const Argument> arguments, std::string_view flag);

// What every use of a flag that takes a JSON object adds up to, dotted keys included. Null if there
// is no use, or one that is not an object.
Json json_value(std::span<const Argument> arguments, std::string_view flag);

// A plain number, or a count like "32k" (32,000) or "32K" (32,768).
std::optional<double> parse_number(std::string_view text);

// How the engines read a switch from the environment. Other text is neither.
bool is_true(std::string_view text);
bool is_false(std::string_view text);

}  // namespace relayout::engines
