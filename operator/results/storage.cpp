#include "results/storage.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/encoding.h"
#include "base/text.h"
#include "results/bounds.h"
#include "results/statistics.h"

namespace relayout::results {
namespace {

void cut_evidence(Evidence& evidence, size_t bytes) {
  for (std::string* text : {&evidence.reason, &evidence.worker, &evidence.finish_reason}) {
    *text = ellipsize(*text, std::min<size_t>(bytes, 128));
  }
  for (std::string* text : {&evidence.detail, &evidence.request, &evidence.response}) {
    *text = ellipsize(*text, bytes);
  }
  for (Replay& replay : evidence.replays) {
    replay.variation = ellipsize(replay.variation, std::min<size_t>(bytes, 32));
    replay.detail = ellipsize(replay.detail, bytes / 4);
  }
  evidence.token_ids.resize(std::min(evidence.token_ids.size(), bytes / 4));
  evidence.replays.resize(std::min(evidence.replays.size(), bytes / 8));
}

void thin_all(Round& round, size_t max_points) {
  for_each_series(round, [&](Series& series) { series = thin(series, max_points); });
}

struct Reduction {
  const char* loss;
  void (*apply)(Round&);
};

// The least missed first.
constexpr std::array kReductions{
    Reduction{"all but 60 points of each series", [](Round& round) { thin_all(round, 60); }},
    Reduction{
        "all but a round's first piece of evidence",
        [](Round& round) { round.evidence.resize(std::min<size_t>(round.evidence.size(), 1)); }},
    Reduction{"the series themselves", [](Round& round) { thin_all(round, 0); }},
    Reduction{"the remaining evidence", [](Round& round) { round.evidence.clear(); }},
    Reduction{"the breakdowns and notes",
              [](Round& round) {
                round.by_document.clear();
                round.by_turn.clear();
                round.finish_reasons.clear();
                for (GpuTelemetry& gpu : round.gpus) gpu.notes.clear();
              }},
};

void for_each_round(Run& run, auto visit) {
  for (Case& one : run.cases) std::ranges::for_each(one.rounds, visit);
}

// Whether unpack() would take this much.
bool is_readable(std::string_view text) {
  return text.size() <= kMaxUnpackedBytes && is_within_bounds(text, kMaxStoredValues);
}

std::optional<std::string> pack_within(const Run& run, size_t max_bytes) {
  const std::string text = dump(to_json(run));
  if (!is_readable(text)) return std::nullopt;
  std::string packed = gzip(text);
  return packed.size() <= max_bytes ? std::optional(std::move(packed)) : std::nullopt;
}

}  // namespace

Series thin(const Series& series, size_t max_points) {
  const size_t size = std::min(series.seconds.size(), series.values.size());
  const size_t points = std::min(size, max_points);
  Series thinned;
  for (size_t i = 0; i < points; ++i) {
    const size_t first = i * size / points;
    const size_t count = (i + 1) * size / points - first;
    thinned.seconds.push_back(mean(std::span(series.seconds).subspan(first, count)));
    thinned.values.push_back(mean(std::span(series.values).subspan(first, count)));
  }
  return thinned;
}

Evidence bounded(Evidence evidence) {
  // Escapes can make text six times longer, so measure rather than reckon.
  for (size_t bytes = kMaxEvidenceBytes; dump(Json(evidence)).size() > kMaxEvidenceBytes;) {
    bytes = bytes * 3 / 4;
    cut_evidence(evidence, bytes);
  }
  return evidence;
}

void redact_quotations(Run& run, const Secrets& known) {
  const auto hide = [&](auto&... texts) { ((texts = redact(texts, known)), ...); };
  hide(run.stopped_early);
  std::ranges::for_each(run.warnings, hide);
  for_each_round(run, [&](Round& round) {
    if (round.acceptance) hide(round.acceptance->detail);
    if (round.fidelity) {
      for (Sample& sample : round.fidelity->samples) {
        if (sample.alone) hide(sample.alone->text);
        if (sample.repeated) hide(sample.repeated->text);
      }
    }
    for (GpuTelemetry& gpu : round.gpus) std::ranges::for_each(gpu.notes, hide);
    for (Evidence& evidence : round.evidence) {
      hide(evidence.detail, evidence.request, evidence.response);
      for (Replay& replay : evidence.replays) hide(replay.detail);
    }
  });
}

std::string pack(Run run, size_t max_bytes) {
  redact_quotations(run);
  for_each_round(run, [](Round& round) {
    thin_all(round, kMaxSeriesPoints);
    for (Evidence& evidence : round.evidence) evidence = bounded(std::move(evidence));
  });
  if (auto packed = pack_within(run, max_bytes)) return std::move(*packed);

  std::vector<std::string> losses;
  run.warnings.emplace_back();
  for (const Reduction& reduction : kReductions) {
    for_each_round(run, reduction.apply);
    losses.emplace_back(reduction.loss);
    run.warnings.back() =
        fmt::format("To fit its ConfigMap, this result lost {}.", join_words(losses));
    if (auto packed = pack_within(run, max_bytes)) return std::move(*packed);
  }
  throw Error("the result is over {} KiB even without its detail; split the suite's {} in two",
              max_bytes / 1024, count_of(std::ssize(run.cases), "case"));
}

Run unpack(std::string_view packed) {
  if (packed.size() > kMaxPackedBytes) {
    throw BadInput("the result has {} bytes, and the limit is {}", packed.size(), kMaxPackedBytes);
  }
  return parse_run(
      parse_result_json(gunzip(packed, kMaxUnpackedBytes), "the result", kMaxStoredValues));
}

}  // namespace relayout::results
