// What one replica tells another.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/outlier_detector.h"
#include "gateway/placements.h"
#include "gateway/routing.h"

namespace relayout::gateway {

// GET gives the whole table, and POST takes changes. Another format must take another path.
inline constexpr char kGossipPath[] = "/v1/placements";

struct Gossip {
  uint64_t sender = 0;  // new for each process
  std::vector<Load> loads;
  std::vector<Placement> placements;

  bool operator==(const Gossip&) const = default;
};

// Fixed-size binary records: a full table is a quarter of a million placements.
std::string encode(const Gossip& gossip);
// Throws BadInput.
Gossip decode_gossip(std::string_view bytes);

// POST takes the workers that a replica has ejected, as JSON.
inline constexpr char kEjectionsPath[] = "/v1/ejections";
using Ejections = std::map<WorkerId, Ejection>;

std::string encode(const Ejections& ejections);
// Throws BadInput.
Ejections decode_ejections(std::string_view text);

}  // namespace relayout::gateway
