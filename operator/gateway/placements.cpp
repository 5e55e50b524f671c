#include "gateway/placements.h"

#include <algorithm>
#include <limits>

#include "gateway/transcript.h"

namespace relayout::gateway {
namespace {

bool same_place(const Placement& a, const Placement& b) {
  return a.key == b.key && a.worker == b.worker;
}

}  // namespace

WorkerId worker_id(std::string_view name) { return static_cast<WorkerId>(hash_bytes(name, 0)); }

PlacementTable::PlacementTable(size_t capacity)
    : slots_(std::max(kWays, capacity - capacity % kWays)) {}

PlacementTable::Holder& PlacementTable::slot_for(const Placement& placement) {
  const auto set = std::span(slots_).subspan(set_start(placement.key), kWays);
  Holder* oldest = &set.front();
  for (Holder& slot : set) {
    if (same_place(slot, placement)) return slot;
    if (slot.used < oldest->used) oldest = &slot;
  }
  return *oldest;
}

void PlacementTable::apply(const Placement& change) {
  using Range = std::numeric_limits<int16_t>;
  Holder& slot = slot_for(change);
  int balance = same_place(slot, change) ? slot.expected : 0;
  if (change.expected > 0) balance = std::max(balance, 0);  // a new request inherits no debt
  balance = std::clamp<int>(balance + change.expected, Range::min(), Range::max());
  slot = {{change.key, change.worker, static_cast<int16_t>(balance)}, ++clock_};
}

PlacementTable::Holders PlacementTable::find(Key key) const {
  if (key == 0) return {};
  Holders holders;
  for (const Holder& slot : std::span(slots_).subspan(set_start(key), kWays)) {
    if (slot.key == key) holders.push_back(slot);
  }
  std::ranges::sort(holders, std::greater(), &Holder::used);
  return holders;
}

std::vector<Placement> PlacementTable::all() const {
  std::vector<const Holder*> filled;
  for (const Holder& slot : slots_) {
    if (slot.used != 0) filled.push_back(&slot);
  }
  std::ranges::sort(filled, {}, &Holder::used);
  std::vector<Placement> placements;
  placements.reserve(filled.size());
  for (const Holder* slot : filled) placements.push_back(*slot);
  return placements;
}

void PlacementTable::restore(std::span<const Placement> placements) {
  uint64_t time = 0;
  for (const Placement& placement : placements) {
    Holder& slot = slot_for(placement);
    if (slot.used < ++time) slot = {placement, time};
  }
}

}  // namespace relayout::gateway
