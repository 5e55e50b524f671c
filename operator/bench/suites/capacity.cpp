// Searches for the most users that stay within latency limits. A round is one whole search.
#include <algorithm>

#include "bench/suites/chat.h"
#include "decision/capacity_round.h"
#include "results/capacity.h"

namespace relayout::bench {
namespace {

class CapacityStep {
 public:
  CapacityStep(const api::CapacitySuite& suite, const ChatLoad& load, Rig& rig)
      : suite_(suite), load_(load), rig_(rig), round_(suite, rig.min_valid_percent().value()) {}

  void run(Salt salt) {
    try {
      while (const auto users = round_.next_load()) try_load(*users, salt.with(*users));
    } catch (const Interrupted&) {
      // A load that was cut off shows nothing either way.
      rig_.measured().clear();
      if (!warnings_.empty()) conclude().partial = true;
      throw;
    }
    conclude();
  }

 private:
  // A load ends when its last answer has, so the next one meets no backlog.
  void try_load(int users, Salt salt) {
    try {
      load_(users, {{"maxUsers", suite_.max_users}, {"limits", suite_.limits}}, rig_, salt);
    } catch (const StoppedEarly&) {
      // The server has yet to answer anything. Overload can do that too, but not with one user.
      if (users == 1) {
        keep_load(users);
        conclude().round.users_within_limits.reset();
        throw;
      }
    }
    keep_load(users);
  }

  void keep_load(int users) {
    Measured measured = std::move(std::exchange(rig_.measured(), {}).back());
    warnings_[users] = std::move(measured.warnings);
    round_.add(users, std::move(measured.round));
  }

  // Only the two loads around the figure bear on it, so only their warnings are kept.
  Measured& conclude() {
    Measured measured{results::kCapacityCase, round_.result(), round_.warnings()};
    const api::UserSearch& search = round_.search();
    for (const int users : {search.held, search.broke.value_or(0)}) {
      if (users > 0) std::ranges::copy(warnings_.at(users), std::back_inserter(measured.warnings));
    }
    warn_of_short_window(suite_, measured);
    return rig_.measured().emplace_back(std::move(measured));
  }

  const api::CapacitySuite& suite_;
  const ChatLoad& load_;
  Rig& rig_;
  decision::CapacityRound round_;
  std::map<int, std::vector<std::string>> warnings_;  // Of each load that was tried.
};

}  // namespace

std::vector<Step> steps_of(const api::CapacitySuite& suite, PromptSources& sources) {
  return {[&suite, load = chat_load(suite, sources)](Rig& rig, Salt salt) {
    CapacityStep(suite, load, rig).run(salt);
  }};
}

}  // namespace relayout::bench
