// What suites make their prompts from.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/suite.h"
#include "bench/conversations.h"
#include "bench/corpus.h"
#include "bench/target.h"

namespace relayout::bench {

// A text, measured by the server's tokenize route, or else by the usage of a few short requests.
struct SizedCorpus {
  Corpus corpus;
  // The ids of its samples, end to end. Empty without a tokenize route.
  std::vector<int64_t> token_ids;
  // What a completion's prompt has besides the document: the cold prefix, and special tokens.
  int64_t overhead_tokens = 0;
  // For fingerprints. It differs where sizes had to be guessed.
  std::string identity;
  bool guessed = false;

  // What the server should count for a `document` that was cut to `tokens`, and the overhead.
  // Unknown where sizes were guessed.
  std::optional<int64_t> expected_tokens(std::string_view document, int64_t tokens) const;
};

struct Recording {
  std::vector<Conversation> conversations;
  std::string identity;
};

// Where a Job has its inputs mounted.
inline constexpr char kMountedInputs[] = "/inputs";

class PromptSources {
 public:
  using Warn = std::function<void(std::string)>;

  // `mounts` is the folder with the files of pvc:// and configmap://; empty outside a Job.
  PromptSources(Target& target, const api::Suite& suite, uint64_t seed, std::string mounts,
                Warn warn);

  uint64_t seed() const { return seed_; }
  // As the server's list of models gives it.
  std::optional<int64_t> context_length();
  // A short request that is part of no round.
  Reply probe(const Prompt& prompt);

  // These are for documents of up to `tokens`. The last two throw BadInput.
  std::shared_ptr<const SizedCorpus> prose(Route route, int tokens);
  std::shared_ptr<const SizedCorpus> corpus(const std::string& location, int tokens);
  std::shared_ptr<const Recording> conversations(const std::string& location) const;

 private:
  std::string read(std::string_view field, const std::string& location) const;
  SizedCorpus measure(std::string text, Route route, int64_t tokens);

  Target& target_;
  const api::Suite& suite_;
  uint64_t seed_;
  std::string mounts_;
  Warn warn_;
  std::map<std::pair<Route, int64_t>, std::shared_ptr<const SizedCorpus>> prose_;
};

int largest_of(const std::vector<api::Document>& documents);

}  // namespace relayout::bench
