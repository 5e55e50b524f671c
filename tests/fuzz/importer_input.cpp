// Shell words, pasted commands, profiles, each engine's flags, and workers' logs.
#include "engines/diagnose.h"
#include "engines/engine.h"
#include "fuzz.h"
#include "importer/import.h"
#include "importer/shell.h"

namespace relayout {
namespace {

using namespace engines;
using namespace importer;

void fuzz_words(std::string_view text) {
  const auto commands = unless_refused([&] { return split_shell(text); });
  if (!commands || commands->empty()) return;
  for (const ShellCommand& command : *commands) expect(!command.empty(), "a command has words");
  std::vector<std::string> words;
  for (const ShellWord& word : commands->back()) words.push_back(word.text);
  for (const Engine* engine : all_engines()) {
    std::vector<std::string> again;
    for (const Argument& argument : engine->flags.parse(words)) {
      again.insert(again.end(), argument.words.begin(), argument.words.end());
    }
    expect(again == words, "every word is in exactly one argument");
  }
}

void fuzz_import(std::string_view text) {
  ImportOptions options{.sweep = text.size() % 8 == 0};
  if (text.starts_with('{')) {
    options.model = "org/name";
    options.engine = all_engines()[text.size() % all_engines().size()]->name;
  }
  const auto imported = unless_refused([&] { return import_layout(text, options); });
  if (!imported) return;
  const api::WorkerSpec workers = api::resolve(imported->manifest).baseline().workers;
  const CommandLine line = command_line(workers);
  // It is refused for a flag that the known release lacks.
  const auto invocation =
      unless_refused([&] { return parse_invocation(workers.engine.type, line.args, line.env); });
  expect(!invocation || invocation->port == 8000, "no argument moves a worker's port");
  expect(!invocation ||
             invocation->workers.layout.tensor_parallel == workers.layout.tensor_parallel ||
             workers.engine.type == api::EngineType::kLlamaCpp,
         "the engine reads the width that the layout has");
}

}  // namespace

void fuzz(std::string_view input) {
  expect(diagnose(input).line.size() <= 400, "a log's quote is short");
  fuzz_words(input);
  fuzz_import(input);
}

}  // namespace relayout
