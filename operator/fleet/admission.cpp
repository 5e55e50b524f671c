#include "fleet/admission.h"

#include "base/text.h"

namespace relayout::fleet {
namespace {

constexpr Duration kReleaseGrace = std::chrono::minutes{1};

void note_quota(const Context& context, const PoolState& pool, FleetRecord& record) {
  const auto& refusal = context.seen.refusal;
  auto& wait = record.quota_wait;
  if (wait && (pool.settled || context.seen.find("Pod", wait->pod) != nullptr)) wait.reset();
  if (awaits_quota(context, record) && (!wait || wait->pod != refusal->name)) {
    wait = PodWait{refusal->name, context.now};
  }
}

}  // namespace

void note_admissions(const Context& context, const PoolState& pool, FleetRecord& record) {
  note_quota(context, pool, record);
  auto& wait = record.admission_wait;
  const auto got_in = [&](const Pod* pod) {
    return pod->name == wait->pod && !pod->ended && !pod->ip.empty();
  };
  if (wait && (!pool.has_slot(wait->pod) || std::ranges::any_of(pool.pods(), got_in))) wait.reset();
  for (const Pod* pod : pool.pods()) {
    if (pod->node_refusal.empty()) continue;
    if (!wait) wait = PodWait{pod->name, context.now};
    if (wait->pod != pod->name || pod->created < wait->since + kReleaseGrace) continue;
    wait->failure =
        Failure{Reason::kRefused, fmt::format("Node {} keeps turning {} away: \"{}\".", pod->node,
                                              pod->name, ellipsize(pod->node_refusal, 500))};
  }
}

std::optional<Failure> admission_failure(const Context& context, const FleetRecord& record,
                                         const PoolState& pool) {
  const auto& refusal = context.seen.refusal;
  if (refusal && pool.has_slot(refusal->name) && !awaits_quota(context, record)) return refusal;
  const auto& wait = record.admission_wait;
  return wait && pool.has_slot(wait->pod) ? wait->failure : std::nullopt;
}

bool awaits_quota(const Context& context, const FleetRecord& record) {
  const auto& refusal = context.seen.refusal;
  if (!refusal || !refusal->over_quota || refusal->kind != "Pod") return false;
  const auto& wait = record.quota_wait;
  return !wait || wait->pod != refusal->name ||
         !context.alarm.has_passed(wait->since + kReleaseGrace);
}

}  // namespace relayout::fleet
