#include "report/study.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "api/names.h"
#include "base/suggest.h"
#include "base/text.h"

namespace relayout::report {
namespace {

// Whether `run` is another suite or pass of the same candidate, rather than a repeat.
bool continues(const Subject& subject, const results::Run& run) {
  const results::Provenance& own = run.provenance;
  return !own.candidate.empty() &&
         std::ranges::all_of(subject.runs, [&](const results::Run& known) {
           const results::Provenance& other = known.provenance;
           const bool repeats = std::ranges::any_of(run.cases, [&](const results::Case& one) {
             return results::find_case(known, one.suite, one.name) != nullptr;
           });
           return other.layout == own.layout && other.candidate == own.candidate &&
                  (other.pass != own.pass || !repeats);
         });
}

std::string stem_of(const ResultFile& file) {
  std::filesystem::path stem = std::filesystem::path(file.name).filename();
  while (stem.extension() == ".gz" || stem.extension() == ".json") stem = stem.stem();
  return stem.string();
}

// "old/result.json" beside "new/result.json" goes by its whole path.
std::string name_for(const ResultFile& file, const std::vector<ResultFile>& files,
                     const std::vector<Subject>& taken) {
  const std::string stem = stem_of(file);
  const bool shared = std::ranges::any_of(files, [&](const ResultFile& other) {
    return other.name != file.name && stem_of(other) == stem;
  });
  for (const std::string& name : {file.run.provenance.candidate, shared ? file.name : stem}) {
    if (!name.empty() && std::ranges::count(taken, name, &Subject::name) == 0) return name;
  }
  return fmt::format("{} ({})", stem, taken.size() + 1);
}

std::string tally_of_verdicts(const Study& study, const Subject& subject,
                              const results::Run& merged) {
  std::map<decision::Verdict, int> counts;
  for (const results::Case& one : merged.cases) {
    const auto sample = [&](const Subject& of) {
      return runs_of(of).sample(one.suite, one.name, study.metric);
    };
    ++counts[compare_case(sample(study.subjects.front()), sample(subject), study.margins).verdict];
  }
  std::vector<std::string> parts;
  for (const auto& [verdict, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, to_lower(name_of(verdict))));
  }
  return fmt::format("of {}, {}", count_of(std::ssize(merged.cases), "case"), join_words(parts));
}

void add_comparisons(Study& study) {
  const Subject& reference = study.subjects.front();
  const results::Run before = merged_run(reference);
  std::vector<std::string> sentences;
  for (const Subject& subject : std::span(study.subjects).subspan(1)) {
    const results::Run after = merged_run(subject);
    const std::string pair = fmt::format("{} against {}", subject.name, reference.name);
    if (!after.cases.empty())
      sentences.push_back(fmt::format("{}: {}.", pair, tally_of_verdicts(study, subject, after)));
    for (const std::string& warning : decision::pairing_warnings(before, after)) {
      study.warnings.push_back(fmt::format("{}: {}", pair, warning));
    }
  }
  study.message = fmt::format("{}", fmt::join(sentences, " "));
}

}  // namespace

Study study_of_files(std::vector<ResultFile> files) {
  Study study;
  for (ResultFile& file : files) {
    if (file.run.cases.empty())
      study.warnings.push_back(fmt::format("{} has no results.", file.name));
    auto subject = std::ranges::find_if(study.subjects,
                                        [&](const Subject& s) { return continues(s, file.run); });
    if (subject == study.subjects.end()) {
      const results::Provenance& provenance = file.run.provenance;
      Subject added{name_for(file, files, study.subjects), provenance.shape,
                    provenance.gpu_count.value_or(0)};
      subject = study.subjects.insert(subject, std::move(added));
    }
    subject->runs.push_back(std::move(file.run));
  }
  const auto baseline =
      std::ranges::find(study.subjects, std::string_view(api::kBaseline), &Subject::name);
  if (baseline != study.subjects.end()) std::rotate(study.subjects.begin(), baseline, baseline + 1);
  std::vector<std::string> names;
  for (const Subject& subject : study.subjects) names.push_back(subject.name);
  study.title = join_words(names);
  if (!study.subjects.empty()) add_comparisons(study);
  return study;
}

Study narrowed_to(Study study, std::string_view name) {
  std::vector<std::string> names;
  for (Subject& subject : study.subjects) {
    if (subject.name != name) {
      names.push_back(subject.name);
      continue;
    }
    const decision::Assessment* layout =
        study.decision ? decision::find_layout(*study.decision, name) : nullptr;
    const std::string message = layout != nullptr ? layout->message : "";
    if (subject.runs.empty()) throw Error("{} has no results. {}", name, message);
    return {.title = study.sweep ? fmt::format("{}: {}", study.title, name) : subject.name,
            .sweep = study.sweep,
            .message = message,
            .metric = study.metric,
            .margins = study.margins,
            .soak_restarts = study.soak_restarts,
            .price_per_hour = study.price_per_hour,
            .subjects = {std::move(subject)}};
  }
  throw BadInput("there is no candidate \"{}\", only {}{}", name, join_words(names),
                 did_you_mean(name, names));
}

results::Run merged_run(const Subject& subject) {
  results::Run merged;
  std::set<std::string_view> warned;
  if (!subject.runs.empty()) merged.provenance = subject.runs.front().provenance;
  for (const results::Run& run : subject.runs) {
    merged.complete = merged.complete && run.complete;
    merged.simulated = merged.simulated || run.simulated;
    if (merged.stopped_early.empty()) merged.stopped_early = run.stopped_early;
    if (merged.provenance.pass != run.provenance.pass) merged.provenance.pass.reset();
    for (const std::string& warning : run.warnings) {
      if (warned.insert(warning).second) merged.warnings.push_back(warning);
    }
    for (const results::Case& one : run.cases) {
      if (one.rounds.empty()) continue;
      const auto known = std::ranges::find_if(merged.cases, [&](const results::Case& other) {
        return other.suite == one.suite && other.name == one.name;
      });
      if (known == merged.cases.end()) {
        merged.cases.push_back(one);
      } else {
        known->rounds.insert(known->rounds.end(), one.rounds.begin(), one.rounds.end());
      }
    }
  }
  return merged;
}

decision::LayoutRuns runs_of(const Subject& subject) {
  decision::LayoutRuns layout{.gpus = subject.gpus};
  for (const results::Run& run : subject.runs) layout.runs.push_back(&run);
  return layout;
}

void take_worst_latencies(Study& study) {
  if (!study.decision) return;
  for (decision::Assessment& layout : study.decision->layouts) {
    const auto subject = std::ranges::find(study.subjects, layout.name, &Subject::name);
    if (layout.cases < 2 || subject == study.subjects.end()) continue;
    const decision::LayoutRuns runs = runs_of(*subject);
    const auto raise = [&](std::optional<double>& figure, api::Metric metric) {
      for (const results::Case* one : runs.cases(study.decision->suite)) {
        const auto sample = runs.sample(one->suite, one->name, metric);
        if (figure) figure = std::max(figure, sample.gauge.typical(sample.rounds()));
      }
    };
    raise(layout.ttft_p95_ms, api::Metric::kTtftP95);
    raise(layout.answer_start_p95_ms, api::Metric::kAnswerStartP95);
  }
}

bool is_simulated(const Study& study) {
  if (study.decision && study.decision->simulated) return true;
  return std::ranges::any_of(study.subjects, [](const Subject& subject) {
    return std::ranges::any_of(subject.runs, &results::Run::simulated);
  });
}

}  // namespace relayout::report
