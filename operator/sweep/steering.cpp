#include "sweep/steering.h"

#include "api/names.h"
#include "sweep/intent.h"
#include "sweep/machine.h"
#include "sweep/rules.h"
#include "workloads/worker.h"

namespace relayout::sweep {
namespace {

// "approve", for relayout.dev/approve.
std::string command_name(std::string_view annotation) {
  return std::string{annotation.substr(annotation.find('/') + 1)};
}

// The annotation's value, once. One that came with a new layout was meant for an earlier one.
std::optional<std::string> take_command(const Observed& seen, std::string_view annotation,
                                        Record& record) {
  const std::string value = dig_string(seen.layout, {"metadata", "annotations", annotation});
  if (value.empty()) return std::nullopt;
  if (std::exchange(record.last_handled[command_name(annotation)], value) == value) return {};
  return seen.record ? std::optional{value} : std::nullopt;
}

// Annotations do not tell which came first. An approval can be given again, so it is what yields.
bool is_withdrawn(const Observed& seen, const Record& record) {
  const auto value_in = [](const Record& of, std::string_view annotation) {
    const auto handled = of.last_handled.find(command_name(annotation));
    return handled != of.last_handled.end() ? handled->second : "";
  };
  const auto was_just_taken = [&](std::string_view annotation) {
    return seen.record && value_in(*seen.record, annotation) != value_in(record, annotation);
  };
  return was_just_taken(api::kAbortAnnotation) || was_just_taken(api::kRevertAnnotation);
}

// An approval may begin with the id of the sweep that it is for, as `relayout approve` has it do.
bool names_another_sweep(std::string_view approval, const Sweep& sweep) {
  const std::string_view id = approval.substr(0, approval.find('/'));
  const size_t dash = id.find_first_not_of("0123456789");
  const bool is_id = dash > 0 && dash < id.size() && id[dash] == '-' && id.size() == dash + 7;
  return is_id && id != sweep.id;
}

std::string winner_of(const Sweep& sweep) { return sweep.decision ? sweep.decision->winner : ""; }

void abort_sweep(Record& record, std::string why, Time now) {
  if (Sweep* sweep = record.sweep(); sweep != nullptr && !sweep->has_ended()) {
    end_sweep(*sweep, Phase::kAborted, Verdict::kAborted, std::move(why), now);
  }
}

void revert_promotion(Record& record, Time now) {
  if (!record.promotion) return;
  const std::string message =
      fmt::format("The promotion of {} was reverted.", record.promotion->candidate);
  record.promotion.reset();
  abort_sweep(record, message, now);
  if (Sweep* sweep = record.sweep()) {
    sweep->verdict = Verdict::kReverted;
    sweep->message = message;
  }
}

// A spec in force keeps serving, though one of its candidates can never start.
api::Resolved checked(api::Resolved layout, const Record& record) {
  if (layout.raw_spec == record.spec) {
    workloads::check_renderable(layout);
  } else {
    workloads::check(layout);
  }
  return layout;
}

}  // namespace

Accepted accept_spec(const Observed& seen, Time now, Record& record) {
  if (take_command(seen, api::kRevertAnnotation, record)) revert_promotion(record, now);
  Accepted accepted;
  try {
    api::Resolved layout = checked(api::resolve(seen.layout), record);
    if (auto conflict = promotion_conflict(layout, record)) {
      accepted.objection = Failure{"PromotionConflict", std::move(*conflict)};
    } else {
      if (outgrows_promotion(layout, record)) record.promotion.reset();
      record.spec = layout.raw_spec;
      return {std::move(layout)};
    }
  } catch (const BadInput& error) {
    accepted.objection = Failure{"InvalidSpec", error.what()};
  }
  try {
    if (!record.spec.is_null()) {
      accepted.layout = checked(resolve_stored(seen.layout, record.spec), record);
    }
  } catch (const BadInput&) {
    // A stricter release refuses what an earlier one ran. The objection says so, and nothing moves.
  }
  return accepted;
}

void steer(const Context& context, bool objection, Record& record) {
  const api::Resolved& layout = context.layout;
  const auto approval = take_command(context.seen, api::kApproveAnnotation, record);
  const bool rerun = take_command(context.seen, api::kRerunAnnotation, record) && !objection;
  if (take_command(context.seen, api::kAbortAnnotation, record)) {
    abort_sweep(record, "The sweep was aborted on request.", context.now);
  }
  if (rerun || (record.rejection &&
                record.rejection->identity != identity(resting_layout(layout, record).workers))) {
    record.rejection.reset();
  }
  if (rerun) record.omitted_flags.clear();  // The image may have changed under its tag.

  if (!layout.spec.sweep) {
    abort_sweep(record, "spec.sweep was removed.", context.now);
    record.sweep_fingerprint.clear();
  } else if (rerun || starts_sweep(layout, record)) {
    start_sweep(context, record);
  } else {
    Sweep& sweep = *record.sweep();
    const std::string winner = winner_of(sweep);
    follow_rules(context, record);
    follow_policy(context, sweep);
    // An approval that comes with an edit was given to the winner from before it.
    if (approval && !objection && winner_of(sweep) == winner &&
        !names_another_sweep(*approval, sweep) && !is_withdrawn(context.seen, record)) {
      approve_winner(context, sweep);
    }
  }
}

std::map<std::string, std::string> commands_on(const Json& layout) {
  std::map<std::string, std::string> commands;
  for (const char* annotation : {api::kApproveAnnotation, api::kAbortAnnotation,
                                 api::kRerunAnnotation, api::kRevertAnnotation}) {
    const std::string value = dig_string(layout, {"metadata", "annotations", annotation});
    if (!value.empty()) commands[command_name(annotation)] = value;
  }
  return commands;
}

}  // namespace relayout::sweep
