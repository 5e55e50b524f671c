// What the load generator reads: servers' answers, recorded conversations and corpora.
#include "base/text.h"
#include "bench/conversations.h"
#include "bench/corpus.h"
#include "bench/judge.h"
#include "bench/logprobs.h"
#include "fuzz.h"

namespace relayout {
namespace {

using namespace bench;

Reply judge_in_pieces(std::string_view body, size_t piece) {
  Judge judge({.stream = !body.starts_with('{'), .keep_output = true});
  judge.head(200);
  for (size_t at = 0; at < body.size(); at += piece) judge.body(body.substr(at, piece), 1);
  return std::move(judge).finish({}, 2);
}

void fuzz_answer(std::string_view body) {
  const Reply whole = judge_in_pieces(body, body.size());
  const Reply split = judge_in_pieces(body, 1 + body.size() % 32);
  expect(whole.record.invalid == split.record.invalid && whole.answer == split.answer &&
             whole.record.output_tokens == split.record.output_tokens &&
             whole.tool_calls == split.tool_calls && whole.excerpt == split.excerpt,
         "the verdict does not depend on how the bytes are split");
  expect(!whole.valid() || (whole.record.first_token && whole.record.output_tokens > 0),
         "a valid answer has tokens");
  const Json stored = continuation_of(whole);
  expect(Json(stored.get<results::Continuation>()) == stored, "a continuation reads back the same");
}

void fuzz_conversations(std::string_view text) {
  const auto scripts = unless_refused([&] { return parse_conversations(text, "input"); });
  if (!scripts) return;
  for (const auto& [script, tools] : *scripts) {
    expect(!script.empty(), "a conversation has a turn");
    for (const auto& turn : script) {
      const Json& role = turn.back().at("role");
      expect(role == "user" || role == "tool", "a user or a tool ends a turn");
    }
  }
}

void fuzz_corpus(std::string_view text) {
  if (trim(text).empty()) return;
  std::vector<double> tokens_per_byte;
  for (const std::string_view sample : Corpus::samples(text, 4, 16)) {
    expect(!sample.empty(), "no sample is empty");
    tokens_per_byte.push_back(1.0 / (1 + sample.size() % 4));
  }
  const Corpus corpus(std::string(text), tokens_per_byte);
  const std::string document = corpus.cut(std::hash<std::string_view>{}(text), corpus.tokens() / 2);
  expect(text.find(document) != text.npos, "a short document is a part of the corpus");
}

}  // namespace

void fuzz(std::string_view input) {
  fuzz_answer(input);
  fuzz_conversations(input);
  fuzz_corpus(input);
}

}  // namespace relayout
