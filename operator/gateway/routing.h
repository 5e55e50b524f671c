// Chooses a request's worker. Pure.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "gateway/conversation.h"
#include "gateway/placements.h"

namespace relayout::gateway {

struct Load {
  WorkerId worker = 0;
  int in_flight = 0;
  double recent_conversations = 0;
  // These two are not for other replicas.
  uint64_t joined = 0;  // on the table's clock, if that was lately
  double usual_in_flight = 0;

  bool operator==(const Load&) const = default;
};

// A moving mean, with a step for each request. `all` are in flight on it and those beside it.
inline double next_usual_in_flight(double usual, int in_flight, int all) {
  constexpr double kUsualOver = 256;  // requests, or eight turns of all that are open
  return usual + (in_flight - usual) / std::max(kUsualOver, 8.0 * all);
}

// What decided. The first three return a known conversation to its worker.
enum class Affinity { kResponse, kSession, kHistory, kPrefix, kNone, kMoved };
inline constexpr std::array<std::string_view, 6> kAffinityNames = {"response", "session", "history",
                                                                   "prefix",   "none",    "moved"};

struct Route {
  WorkerId worker = 0;
  Affinity affinity = Affinity::kNone;
  // To apply to the table, here and in the other replicas.
  std::vector<Placement> placements;
  // A known conversation that is not yet among its worker's recent ones.
  bool is_uncounted = false;

  bool is_new() const { return is_uncounted || affinity >= Affinity::kPrefix; }
};

// `workers` are those that can take the request: at least one. `siblings` are the open requests of
// the same session.
Route route(const Conversation& conversation, std::span<const Load> workers,
            const PlacementTable& table, int siblings = 0);

}  // namespace relayout::gateway
