#include "sweep/machine.h"

#include "base/encoding.h"

namespace relayout::sweep {

void start_sweep(const Context& context, SweepRecord& record) {
  const int number = record.sweeps.empty() ? 1 : record.sweeps.back().number + 1;
  abort_sweep(record, fmt::format("Sweep {} took its place.", number), context.now);

  record.sweep_fingerprint = api::sweep_fingerprint(context.layout.raw_spec);
  Sweep sweep{.number = number,
              .spec = context.layout.raw_spec,
              .workers_hash = workers_hash(context.layout),
              .progressed = context.now};
  sweep.id = fmt::format(
      "{}-{}", number,
      short_hash(context.layout.uid + record.sweep_fingerprint + sweep.workers_hash, 6));
  for (const MeasurementId& id : schedule(context.layout)) sweep.steps.push_back({id});
  record.sweeps.push_back(std::move(sweep));
}

void pause_sweep(Sweep& sweep, const std::string& why) {
  Step* step = sweep.current_step();
  if (step != nullptr && step->state == StepState::kRunning) step->retry(why);
  if (const auto stage = sweep.stage()) sweep.state = Paused{*stage};
}

std::string how_it_won(const Sweep& sweep) {
  return sweep.decision->winner + (sweep.decision->chosen == true ? " was chosen" : " won");
}

void end_sweep(Sweep& sweep, Ending ending, Verdict verdict, std::string message, Time now) {
  pause_sweep(sweep);
  sweep.state = Ended{ending, verdict, std::move(message), now};
}

void fail_sweep(Sweep& sweep, const std::string& why, Time now) {
  end_sweep(sweep, Ending::kFailed, Verdict::kInconclusive, "The sweep failed. " + why, now);
}

void abort_sweep(SweepRecord& record, std::string why, Time now) {
  if (Sweep* sweep = record.sweep(); sweep != nullptr && sweep->ended() == nullptr) {
    end_sweep(*sweep, Ending::kAborted, Verdict::kAborted, std::move(why), now);
  }
}

void revert_promotion(SweepRecord& record, Time now) {
  if (!record.promotion) return;
  const std::string message =
      fmt::format("The promotion of {} was reverted.", record.promotion->candidate);
  record.promotion.reset();
  abort_sweep(record, message, now);
  if (Sweep* sweep = record.sweep()) {
    sweep->ended()->verdict = Verdict::kReverted;
    sweep->ended()->message = message;
  }
}

void follow_policy(const Context& context, Sweep& sweep) {
  const bool never = context.sweep_spec().promotion == api::PromotionPolicy::kNever;
  const Verdict verdict = never ? Verdict::kPromotionDisabled : Verdict::kAwaitingApproval;
  if (never && sweep.stage() > Stage::kMeasuring) {
    end_sweep(sweep, Ending::kCompleted, verdict, sweep.decision->message, context.now);
  } else if (sweep.has_verdict(Verdict::kAwaitingApproval) ||
             sweep.has_verdict(Verdict::kPromotionDisabled)) {
    sweep.ended()->verdict = verdict;
  }
}

void approve_winner(const Context& context, Sweep& sweep) {
  if (!sweep.has_verdict(Verdict::kAwaitingApproval)) return;
  if (sweep.workers_hash != workers_hash(context.layout)) return;
  if (sweep.choice != sweep.decision->winner) sweep.choice.reset();
  sweep.state = Running{Stage::kPromoting};
  sweep.progressed = context.now;
}

}  // namespace relayout::sweep
