#include "bench/prompt_sources.h"

#include <algorithm>
#include <bit>
#include <set>

#include "api/location.h"
#include "base/encoding.h"
#include "base/text.h"
#include "base/text_file.h"
#include "bench/answers.h"
#include "bench/plan.h"
#include "bench/prose.h"
#include "bench/server_info.h"

namespace relayout::bench {
namespace {

constexpr size_t kMaxInputFileBytes = size_t{256} << 20;
constexpr int kGuessedBytesInAToken = 4;

struct Sizes {
  std::vector<double> tokens_per_byte;
  std::vector<int64_t> token_ids;
  int64_t overhead_tokens = 0;
};

std::string typical_prefix() { return Salt("sizing").prefix(); }

// The last sample is a cold prefix.
Sizes sizes_by_token_ids(std::span<const std::string_view> samples,
                         std::span<const std::vector<int64_t>> ids) {
  Sizes sizes{.overhead_tokens = std::ssize(ids.back())};
  for (size_t i = 0; i + 1 < samples.size(); ++i) {
    sizes.tokens_per_byte.push_back(static_cast<double>(ids[i].size()) / samples[i].size());
    sizes.token_ids.insert(sizes.token_ids.end(), ids[i].begin(), ids[i].end());
  }
  // Cold prefixes are drawn from these, and too few kinds would make them collide.
  if (std::set(sizes.token_ids.begin(), sizes.token_ids.end()).size() < 32) sizes.token_ids.clear();
  return sizes;
}

RequestOptions probe_options(const api::Suite& suite) {
  return {suite.extra_body, std::min<Duration>(suite.request_timeout, std::chrono::minutes(2))};
}

// Each sample is short, or smaller than a document, so it fits the context if the suite does.
std::optional<Sizes> sizes_by_usage(Target& target, const api::Suite& suite, std::string_view text,
                                    Route route, int64_t tokens) {
  const auto probe = [&](std::string_view sample) {
    const std::string content = typical_prefix().append(sample);
    return Prompt{.route = route,
                  .input = route == Route::kChat ? user_says(content) : dump(content),
                  .max_tokens = 1};
  };
  const auto samples = Corpus::samples(text, 4, std::clamp<size_t>(tokens * 3 / 2, 512, 4096));
  std::vector<Prompt> probes{probe("")};
  for (const std::string_view sample : samples) probes.push_back(probe(sample));
  const std::vector<Reply> replies = target.ask(probes, probe_options(suite));

  Sizes sizes{.overhead_tokens = replies.front().record.prompt_tokens};
  for (size_t i = 0; i < samples.size(); ++i) {
    const int64_t added = replies[i + 1].record.prompt_tokens - sizes.overhead_tokens;
    if (sizes.overhead_tokens == 0 || added <= 0) return std::nullopt;
    sizes.tokens_per_byte.push_back(static_cast<double>(added) / samples[i].size());
  }
  return sizes;
}

}  // namespace

std::optional<int64_t> SizedCorpus::expected_tokens(std::string_view document,
                                                    int64_t tokens) const {
  if (guessed) return std::nullopt;
  // A cut can fall on a stretch with few tokens, which is not the server's fault.
  const auto surely = static_cast<double>(fewest_tokens_in(document)) / kLeastPromptShare;
  return std::min(tokens, static_cast<int64_t>(surely)) + overhead_tokens;
}

int largest_of(const std::vector<api::Document>& documents) {
  return std::ranges::max(documents, {}, &api::Document::tokens).tokens;
}

PromptSources::PromptSources(Target& target, const api::Suite& suite, uint64_t seed,
                             std::string mounts, Warn warn)
    : target_(target),
      suite_(suite),
      seed_(seed),
      mounts_(std::move(mounts)),
      warn_(std::move(warn)) {}

SizedCorpus PromptSources::measure(std::string text, Route route, int64_t tokens) {
  std::string identity = short_hash(text);
  const std::string prefix = typical_prefix();
  std::vector<std::string_view> samples = Corpus::samples(text, 64, 16 << 10);
  samples.push_back(prefix);
  const auto [ids, error] = tokenize(target_, samples);
  std::optional<Sizes> sizes = ids.empty() ? sizes_by_usage(target_, suite_, text, route, tokens)
                                           : sizes_by_token_ids(samples, ids);
  if (sizes && !error.empty()) {
    warn_(
        fmt::format("{}: Tokenizing failed ({}), so prompts are sized by the server's usage, and "
                    "differ from those of a run in which it worked.",
                    suite_.name, error));
  }
  const bool guessed = !sizes;
  if (guessed) {
    warn_(
        fmt::format("{}: The server counted no tokens for us, so prompts are sized at {} bytes "
                    "a token.",
                    suite_.name, kGuessedBytesInAToken));
    sizes = Sizes{.tokens_per_byte = {1.0 / kGuessedBytesInAToken},
                  .overhead_tokens = std::ssize(typical_prefix()) / kGuessedBytesInAToken};
    identity += " guessed";
  }
  return {Corpus(std::move(text), std::move(sizes->tokens_per_byte)), std::move(sizes->token_ids),
          sizes->overhead_tokens, std::move(identity), guessed};
}

std::optional<int64_t> PromptSources::context_length() {
  const LookUp found = target_.look_up("/v1/models");
  const Json& models = dig(found.answer, {"data"});
  for (const Json& model : models) {
    const int64_t tokens = dig_int(model, {"max_model_len"});
    if (tokens > 0 && (models.size() == 1 || dig_string(model, {"id"}) == target_.model()))
      return tokens;
  }
  return std::nullopt;
}

Reply PromptSources::probe(const Prompt& prompt) {
  return std::move(target_.ask({prompt}, probe_options(suite_)).front());
}

std::shared_ptr<const SizedCorpus> PromptSources::prose(Route route, int tokens) {
  // Its length depends on this size alone, so that adding a case changes no other's prompts.
  const int64_t size_class = std::bit_ceil(static_cast<uint32_t>(tokens));
  auto& sized = prose_[{route, size_class}];
  if (!sized) {
    const size_t bytes = std::clamp<size_t>(size_class * 10, 32 << 10, 16 << 20);
    sized = std::make_shared<SizedCorpus>(measure(generate_prose(seed_, bytes), route, size_class));
  }
  return sized;
}

std::shared_ptr<const SizedCorpus> PromptSources::corpus(const std::string& location, int tokens) {
  std::string text = read("corpus", location);
  if (trim(text).empty()) {
    throw BadInput("suite {}: corpus: {} has no text; name a text file, or leave corpus out",
                   suite_.name, location);
  }
  auto sized = std::make_shared<SizedCorpus>(measure(std::move(text), Route::kChat, tokens));
  if (sized->corpus.tokens() < tokens) {
    warn_(
        fmt::format("{}: The corpus has about {} tokens, so a document of {} repeats it, which "
                    "flatters speculation; use a longer text.",
                    suite_.name, format_number(sized->corpus.tokens()), format_number(tokens)));
  }
  return sized;
}

std::shared_ptr<const Recording> PromptSources::conversations(const std::string& location) const {
  Recording recording{parse_conversations(read("conversations", location), location)};
  // Of what is sent, so that the file's form and spacing do not matter.
  for (const auto& [script, tools] : recording.conversations) {
    recording.identity =
        short_hash(recording.identity + dump(script) + (tools.is_null() ? "" : dump(tools)));
  }
  return std::make_shared<Recording>(std::move(recording));
}

std::string PromptSources::read(std::string_view field, const std::string& location) const {
  using Scheme = api::Location::Scheme;
  try {
    const api::Location place = api::parse_location(location);
    if (place.scheme == Scheme::kPath) return read_text_file(place.path, kMaxInputFileBytes);
    if (mounts_.empty()) {
      throw BadInput("only a sweep's Job can read {}; give the path of a local file", location);
    }
    const std::string_view kind = place.scheme == Scheme::kClaim ? "pvc" : "configmap";
    return read_text_file(fmt::format("{}/{}/{}/{}", mounts_, kind, place.name, place.path),
                          kMaxInputFileBytes);
  } catch (const BadInput& error) {
    throw BadInput("suite {}: {}: {}", suite_.name, field, error.what());
  }
}

}  // namespace relayout::bench
