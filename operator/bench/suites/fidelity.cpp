// Records how the model continues fixed prompts, for decision/fidelity.h to compare.
#include <algorithm>
#include <map>

#include "base/encoding.h"
#include "base/random.h"
#include "base/text.h"
#include "bench/logprobs.h"
#include "bench/prose.h"
#include "bench/suites/suites.h"

namespace relayout::bench {
namespace {

// Prompts are cut by bytes. A server's own count could differ between the two sides, and they
// would get different prompts.
constexpr double kProseBytesInAToken = 4.5;
constexpr size_t kEndingBytes = 48;

// It stops inside a sentence, so that the model goes on. With `quotes`, it stops inside a repeat of
// an earlier passage, which only attention to that distant place can finish.
std::string unfinished_prose(Random random, int tokens, bool quotes) {
  constexpr size_t kQuotedBytes = 80;  // Enough to have only one source in a long text.
  const auto bytes = static_cast<size_t>(kProseBytesInAToken * tokens);
  std::string text = generate_prose(random.next(), bytes + 1);
  const size_t whole = text.rfind('.', bytes - std::min(bytes, kQuotedBytes + 1));
  if (quotes && whole != std::string::npos) {
    text.resize(whole + 1);
    // Without a full stop before that place, npos + 1 is the start.
    const size_t start = text.rfind('.', random.below(whole)) + 1;
    text += " " + std::string(trim(text.substr(start, kQuotedBytes)));
  } else {
    text.resize(bytes + 1);
  }
  text.resize(std::min(text.find_last_of(" \n"), text.size()));
  text.resize(text.find_last_not_of(" \n.") + 1);
  return text;
}

std::string ending_of(const std::string& text) {
  if (text.size() <= kEndingBytes) return text;
  return "…" + text.substr(text.size() - kEndingBytes);
}

// How a server lets itself be asked.
struct Dialect {
  Route route = Route::kCompletions;
  bool logprobs = true;
  std::string refusal;  // Of log-probabilities.

  Prompt prompt(const std::string& text, int output_tokens) const {
    const bool chat = route == Route::kChat;
    Json fields = {{"temperature", 0}};
    if (logprobs) fields[chat ? "top_logprobs" : "logprobs"] = kTopLogprobs;
    if (logprobs && chat) fields["logprobs"] = true;
    return {.route = route,
            .input = chat ? user_says("Continue this text.\n\n" + text) : dump(Json(text)),
            .max_tokens = output_tokens,
            .fixed_length = true,
            .keep_output = true,
            .fields = std::move(fields)};
  }
};

// A server that is busy or away has said nothing about the request.
bool is_refusal(const Reply& reply) {
  if (reply.status == 429 || (reply.status >= 502 && reply.status <= 504)) return false;
  return reply.record.invalid == results::InvalidReason::kHttpStatus ||
         reply.record.invalid == results::InvalidReason::kStreamError;
}

// For a server that takes a short prompt. Past its token pool, SGLang refuses inside a stream.
bool is_too_long(const Reply& reply) {
  if (reply.status == 400 || reply.status == 413) return true;
  return is_refusal(reply) && reply.status == 200 &&
         reply.detail.find("exceed") != std::string::npos;
}

// Completions come first, as a chat template may hold today's date. Absent if nothing works.
std::optional<Dialect> find_dialect(PromptSources& sources) {
  for (const Route route : {Route::kCompletions, Route::kChat}) {
    std::string refusal;
    for (const bool logprobs : {true, false}) {
      const Dialect dialect{route, logprobs, refusal};
      const Prompt prompt = dialect.prompt("The baker opened the", 2);
      Reply reply = sources.probe(prompt);
      // One chance failure must not weaken the whole run.
      if (is_refusal(reply)) reply = sources.probe(prompt);
      if (!is_refusal(reply)) return dialect;
      refusal = reply.detail;
    }
  }
  return std::nullopt;
}

class FidelityRecorder {
 public:
  FidelityRecorder(const api::FidelitySuite& suite, PromptSources& sources)
      : suite_(suite),
        seed_(sources.seed()),
        context_(sources.context_length()),
        dialect_(find_dialect(sources)) {}

  void operator()(Rig& rig, Salt salt) const {
    results::Fidelity fidelity{.output_tokens = suite_.output_tokens};
    std::vector<std::string> warnings;
    std::vector<Prompt> asked;
    for (const auto& [tokens, count] : api::prompts_by_size(suite_)) {
      const std::string obstacle = ask_alone(rig, salt, tokens, count, fidelity.samples, asked);
      if (obstacle.empty()) continue;
      if (fidelity.skipped.empty()) {
        warnings.push_back(fmt::format("Documents of {} tokens were skipped: {}",
                                       format_number(tokens), obstacle));
      }
      fidelity.skipped.push_back(tokens);
    }
    const std::vector<Reply> repeats = rig.ask_together(asked);
    for (size_t i = 0; i < repeats.size(); ++i) {
      if (repeats[i].valid()) fidelity.samples[i].repeated = continuation_of(repeats[i]);
    }
    if (auto lack = lack_of_logprobs(fidelity.samples)) warnings.push_back(std::move(*lack));

    Measured& measured = rig.conclude("fidelity", {{"route", path_of(dialect().route)},
                                                   {"documents", suite_.documents},
                                                   {"prompts", suite_.prompts},
                                                   {"out", suite_.output_tokens}});
    measured.round.fidelity = std::move(fidelity);
    measured.warnings = std::move(warnings);
  }

 private:
  Dialect dialect() const { return dialect_.value_or(Dialect{}); }

  // Returns why the server does not take this size, or else nothing.
  std::string ask_alone(Rig& rig, Salt salt, int tokens, int count,
                        std::vector<results::Sample>& samples, std::vector<Prompt>& asked) const {
    if (context_ && tokens + suite_.output_tokens > *context_) {
      return fmt::format("the context holds {}.", format_number(static_cast<double>(*context_)));
    }
    for (int nth = 0; nth < count; ++nth) {
      // Each round has prompts of its own. The salt stays out of them, as it differs between runs.
      const int number = (rig.round() - 1) * count + nth;
      const Random random{seed_, static_cast<uint64_t>(tokens), static_cast<uint64_t>(number)};
      const std::string text = unfinished_prose(random, tokens, number % 2 == 1);
      Prompt prompt = dialect().prompt(text, suite_.output_tokens);
      // The repeat then reaches the worker that has the prompt cached.
      prompt.session = salt.with(asked.size()).session();
      prompt.label = fmt::format("prompt {} of {} tokens", number + 1, tokens);

      const Reply reply = rig.ask(prompt);
      if (dialect_ && is_too_long(reply)) {
        rig.forget_refusal();
        return "the server refused one. " + reply.detail;
      }
      samples.push_back({.id = short_hash(fmt::format("{} {}", number, text), 8),
                         .document_tokens = tokens,
                         .ending = ending_of(text)});
      if (reply.valid()) samples.back().alone = continuation_of(reply);
      asked.push_back(std::move(prompt));
      // Each further one could take as long, and the Job's deadline would pass with nothing saved.
      if (reply.record.invalid == results::InvalidReason::kTimeout) break;
    }
    return "";
  }

  std::optional<std::string> lack_of_logprobs(const std::vector<results::Sample>& samples) const {
    if (!dialect().logprobs) {
      return "The server refused log-probabilities, so only its text can be compared: " +
             dialect().refusal;
    }
    for (const results::Sample& sample : samples) {
      for (const auto* one : {&sample.alone, &sample.repeated}) {
        if (!*one || !(*one)->positions.empty()) continue;
        return fmt::format("The server {} log-probabilities, so only its text can be compared.",
                           (*one)->broken ? "gave null or positive" : "left out");
      }
    }
    return std::nullopt;
  }

  const api::FidelitySuite& suite_;
  uint64_t seed_;
  std::optional<int64_t> context_;
  std::optional<Dialect> dialect_;
};

}  // namespace

std::vector<Step> steps_of(const api::FidelitySuite& suite, PromptSources& sources) {
  return {FidelityRecorder(suite, sources)};
}

}  // namespace relayout::bench
