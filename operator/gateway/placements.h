#pragma once

#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "gateway/conversation.h"

namespace relayout::gateway {

// A hash of the worker's name, so replicas agree on it without asking.
using WorkerId = uint32_t;
WorkerId worker_id(std::string_view name);

// "This worker has seen this key."
struct Placement {
  Key key = 0;
  WorkerId worker = 0;
  // Many people can send the very same request, and their follow-ups must not all go where the
  // last of them went. So a request adds one to the follow-ups that its worker expects, and a
  // follow-up takes one away. In the table this is the balance; given to apply(), the change.
  int16_t expected = 0;

  bool operator==(const Placement&) const = default;
};

// A cache of fixed size, which forgets about the least recently used first. Not thread-safe.
class PlacementTable {
 public:
  static constexpr size_t kWays = 16;
  static constexpr size_t kDefaultCapacity = size_t{1} << 18;
  struct Holder : Placement {
    uint64_t used = 0;  // on the table's own clock; zero in an empty slot
  };
  using Holders = boost::container::static_vector<Holder, kWays>;

  explicit PlacementTable(size_t capacity = kDefaultCapacity);

  void apply(const Placement& change);
  // The latest first.
  Holders find(Key key) const;
  // Later than the use of every placement so far.
  uint64_t mark_time() { return ++clock_; }

  // The oldest first.
  std::vector<Placement> all() const;
  // Takes another table's all(), as older than everything that was applied here.
  void restore(std::span<const Placement> placements);

 private:
  size_t set_start(Key key) const { return key % (slots_.size() / kWays) * kWays; }
  // The placement's own slot, or else the one to evict for it.
  Holder& slot_for(const Placement& placement);

  std::vector<Holder> slots_;
  uint64_t clock_ = uint64_t{1} << 32;  // the times below it are for restore()
};

}  // namespace relayout::gateway
