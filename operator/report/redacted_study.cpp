#include "report/redacted_study.h"

#include <algorithm>

#include "results/storage.h"

namespace relayout::report {
namespace {

void redact_decision(decision::Decision& decision, const Secrets& known) {
  const auto hide = [&](std::string& text) { text = redact(text, known); };
  hide(decision.message);
  std::ranges::for_each(decision.warnings, hide);
  for (decision::Assessment& layout : decision.layouts) {
    hide(layout.message);
    for (decision::GateResult& gate : layout.gates) hide(gate.message);
  }
  for (decision::Effect& effect : decision.effects) {
    for (std::string* value : {&effect.from, &effect.to}) {
      *value = redact_json(*value, effect.setting, known);
    }
  }
}

}  // namespace

results::Run redacted(results::Run run, const Secrets& known) {
  results::redact_quotations(run, known);
  results::Provenance& origin = run.provenance;
  origin.url = redact(origin.url, known);
  origin.model = redact(origin.model, known);
  redact_json(origin.command_line, "", known).get_to(origin.command_line);
  return run;
}

Study redacted(Study study, const Secrets& known) {
  study.message = redact(study.message, known);
  for (std::string& warning : study.warnings) warning = redact(warning, known);
  if (study.decision) redact_decision(*study.decision, known);
  for (Subject& subject : study.subjects) {
    for (results::Run& run : subject.runs) run = redacted(std::move(run), known);
  }
  return study;
}

}  // namespace relayout::report
