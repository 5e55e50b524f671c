// Capacity results, made by the real search from made-up servers.
#pragma once

#include <functional>

#include "decision/capacity_round.h"
#include "results/capacity.h"
#include "tests/results/rounds.h"

namespace relayout::fixtures {

using Server = std::function<results::Round(int users)>;

inline api::CapacitySuite capacity_suite(int max_users = 512) {
  api::CapacitySuite suite;
  suite.window = std::chrono::minutes(1);
  suite.max_users = max_users;
  suite.limits.max_ttft_p95 = std::chrono::seconds(1);
  return suite;
}

// Its TTFT reaches the limit at `capacity` users.
inline Server server_of(double capacity) {
  return [capacity](int users) {
    results::Round round = round_at(50.0 * users);
    round.ttft_ms->p95 = 1000 * users / capacity;
    round.work = work_of(100);
    return round;
  };
}

inline decision::CapacityRound searched(const Server& server,
                                        const api::CapacitySuite& suite = capacity_suite()) {
  decision::CapacityRound round(suite, 99.9);
  while (const auto users = round.next_load()) round.add(*users, server(*users));
  return round;
}

inline results::Run capacity_run(const Server& server,
                                 const api::CapacitySuite& suite = capacity_suite()) {
  results::Case one{"users", results::kCapacityCase, api::SuiteKind::kCapacity};
  for (int i = 0; i < 3; ++i) one.rounds.push_back(searched(server, suite).result());
  return {.cases = {std::move(one)}};
}

}  // namespace relayout::fixtures
