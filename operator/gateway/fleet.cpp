#include "gateway/fleet.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace relayout::gateway {
namespace {

constexpr std::chrono::duration<double> kRecentHalfLife = std::chrono::minutes(2);
// Long enough for a health check or Kubernetes to catch up with a worker that refuses connections.
constexpr auto kSkipUnreachableFor = std::chrono::seconds(1);
// A conversation that has paused for longer is no load, and moving it evens nothing out.
constexpr auto kNewFor = std::chrono::minutes(10);
constexpr auto kPeerLoadLasts = std::chrono::seconds(3);

}  // namespace

Fleet::Fleet(std::function<void()> on_update)
    : id_([] {
        std::random_device device;
        return std::uniform_int_distribution<uint64_t>()(device);
      }()),
      on_update_(std::move(on_update)) {}

Fleet::Tier Fleet::Worker::tier(const Demand& demand, Clock::time_point now) const {
  if (!listed || !was_ready || std::ranges::count(demand.tried, target->id) > 0) {
    return Tier::kUnusable;
  }
  if (demand.sees_failures) return ready ? Tier::kHealthy : Tier::kUnready;
  if (target->down || now < skipped_until) return Tier::kUnusable;
  if (!ready) return Tier::kUnready;
  // Or two sick workers would take each other's retries, and neither be found out.
  if (failed_last && !demand.tried.empty()) return Tier::kEjected;
  return detector.admits_another(in_flight, now) ? Tier::kHealthy : Tier::kEjected;
}

Fleet::Availability Fleet::Worker::availability_at(Clock::time_point now) const {
  if (!ready || target->down || detector.is_ejected(now)) return Availability::kNone;
  return detector.ejection(now) || detector.is_suspect(now) ? Availability::kOnProbation
                                                            : Availability::kFull;
}

void Fleet::set_workers(const std::vector<Endpoint>& endpoints, std::string model_list) {
  const Lock lock(mutex_);
  model_list_ = std::move(model_list);
  for (Worker& worker : workers_) worker.listed = false;
  for (const auto& [name, address, ready, leaving, models] : endpoints) {
    const WorkerId id = worker_id(name);
    Worker* const known = find(id);
    Worker& worker = known ? *known : workers_.emplace_back();
    const bool is_another = !known || worker.target->address != address;
    if (is_another) {
      worker.target.reset(new Target{id, name, address, address.to_string()});
      worker.ranks.set_count(1);
      worker.authorization.clear();
    }
    if (is_another || (ready && !worker.ready)) {
      worker.detector = {};
      worker.availability = ready && !has_had_workers_ ? Availability::kFull : Availability::kNone;
    }
    worker.was_ready = ready || (worker.was_ready && !is_another && !leaving);
    worker.listed = true;
    worker.ready = ready;
    worker.models = models;
  }
  for (Worker& worker : workers_) worker.ready &= worker.listed;
  has_had_workers_ |= std::ranges::any_of(workers_, &Worker::ready);
  forget_departed();
}

std::string Fleet::model_list() const {
  const Lock lock(mutex_);
  return model_list_;
}

std::vector<std::shared_ptr<Target>> Fleet::targets() const {
  const Lock lock(mutex_);
  std::vector<std::shared_ptr<Target>> targets;
  for (const Worker& worker : workers_) targets.push_back(worker.target);
  return targets;
}

std::vector<std::shared_ptr<Target>> Fleet::ready_targets() const {
  const Lock lock(mutex_);
  std::vector<std::shared_ptr<Target>> targets;
  for (const Worker& worker : workers_) {
    if (worker.ready) targets.push_back(worker.target);
  }
  return targets;
}

void Fleet::set_ranks(const Target& target, int count) {
  const Lock lock(mutex_);
  Worker* const worker = find(target.id);
  if (!worker || worker->target.get() != &target || worker->ranks.count() == count) return;
  worker->ranks.set_count(count);
  spdlog::info("worker {} has {}", target.name, count_of(count, "data-parallel rank"));
}

void Fleet::lend_authorization(WorkerId id, std::string value) {
  const Lock lock(mutex_);
  if (Worker* worker = find(id)) worker->authorization = std::move(value);
}

std::string Fleet::take_authorization(WorkerId id) {
  const Lock lock(mutex_);
  Worker* const worker = find(id);
  return worker ? std::exchange(worker->authorization, {}) : std::string();
}

void Fleet::earn_retries() {
  const Lock lock(mutex_);
  retry_budget_.earn(in_flight_ + 1);
}

std::optional<Assignment> Fleet::assign(const Demand& demand, Clock::time_point now) {
  const Lock lock(mutex_);
  age(now);
  note_newcomers(now);
  find_candidates(demand, now);
  if (candidates_.empty()) return std::nullopt;

  const Conversation& conversation = demand.conversation;
  const int siblings = conversation.session != 0 ? open_by_session_[conversation.session]++ : 0;
  const Route chosen = route(conversation, candidates_, table_, siblings);
  for (const Placement& placement : chosen.placements) apply(placement);
  for (Worker& any : workers_) {
    any.detector.note_request_elsewhere();
    any.usual_in_flight = next_usual_in_flight(any.usual_in_flight, any.in_flight, in_flight_);
  }
  Worker& worker = *find(chosen.worker);
  ++worker.in_flight;
  ++in_flight_;
  Assignment assignment{worker.target, chosen.affinity, conversation.session, conversation.whole};
  if (worker.ranks.count() > 1 && demand.takes_a_rank) {
    assign_rank(worker, conversation, siblings, assignment);
  }
  if (demand.is_work) ++worker.counters.affinity[static_cast<size_t>(assignment.affinity)];
  if (demand.is_work && chosen.is_new()) ++worker.recent_conversations;
  notify_peers();
  return assignment;
}

void Fleet::assign_rank(Worker& worker, const Conversation& conversation, int siblings,
                        Assignment& assignment) {
  const WorkerId id = worker.target->id;
  candidates_.assign(worker.ranks.loads().begin(), worker.ranks.loads().end());
  for (const auto& [sender, peer] : peers_) Ranks::add_shared_loads(id, peer.loads, candidates_);
  const Route chosen = route_to_rank(conversation, id, candidates_, table_, siblings);
  for (const Placement& placement : chosen.placements) apply(placement);
  worker.ranks.begin_request(chosen);
  assignment.rank = static_cast<int>(chosen.worker);
  if (chosen.affinity == Affinity::kMoved && assignment.affinity != Affinity::kResponse) {
    assignment.affinity = Affinity::kMoved;
  }
}

bool Fleet::grant_retry(const Demand& demand, Clock::time_point now) {
  const Lock lock(mutex_);
  find_candidates(demand, now);
  return !candidates_.empty() && retry_budget_.spend();
}

void Fleet::release(const Assignment& assignment, const Outcome& outcome, Clock::time_point now) {
  const Lock lock(mutex_);
  Worker& worker = *find(assignment.target->id);
  --worker.in_flight;
  --in_flight_;
  if (assignment.rank) worker.ranks.end_request(*assignment.rank);
  if (assignment.session != 0 && --open_by_session_[assignment.session] == 0) {
    open_by_session_.erase(assignment.session);
  }
  if (!outcome.never_sent) worker.counters.add(outcome);
  worker.failed_last |= outcome.worker_failed;
  if (outcome.unreachable) worker.skipped_until = now + kSkipUnreachableFor;
  // No follow-up will come to this worker.
  if (outcome.given_up && assignment.whole != 0) {
    const WorkerId id = worker.target->id;
    apply({assignment.whole, id, -1});
    if (assignment.rank) {
      apply({rank_key(assignment.whole, id), static_cast<WorkerId>(*assignment.rank), -1});
    }
  }
  if (!worker.listed) forget_departed();
  notify_peers();
}

void Fleet::add_pending_failure(const PendingFailure& failure) {
  const Lock lock(mutex_);
  if (Worker* worker = find(failure.worker))
    worker->detector.add_pending(failure.time, failure.was_quick);
}

void Fleet::note_success(WorkerId id, const std::optional<PendingFailure>& failure,
                         Clock::time_point now) {
  const Lock lock(mutex_);
  Worker& worker = *find(id);
  const bool was_ejected = worker.detector.ejection(now).has_value();
  worker.detector.note_success(now);
  worker.failed_last = false;
  if (was_ejected && !worker.detector.ejection(now)) {
    spdlog::info("worker {} is back", worker.target->name);
  }
  if (failure && failure->worker == id) {
    worker.detector.dismiss_pending();
  } else if (failure) {
    confirm_failure(*failure, now);
  }
}

void Fleet::dismiss_failure(const PendingFailure& failure) {
  const Lock lock(mutex_);
  if (Worker* worker = find(failure.worker)) worker->detector.dismiss_pending();
}

void Fleet::remember_response(std::string_view id, Key owner, WorkerId worker,
                              std::optional<int> rank) {
  const Lock lock(mutex_);
  const auto place = [&](Key key) REQUIRES(mutex_) {
    apply({key, worker});
    if (rank) apply({rank_key(key, worker), static_cast<WorkerId>(*rank), 1});
  };
  const Key anybodys = response_key(id);
  const Key owned = response_key(id, owner);
  if (owner != 0 && (table_.find(anybodys).empty() || !table_.find(owned).empty())) {
    place(owned);
  }
  place(anybodys);
  notify_peers();
}

bool Fleet::knows(Key key) const {
  const Lock lock(mutex_);
  return !table_.find(key).empty();
}

bool Fleet::has_peers(Clock::time_point now) const {
  const Lock lock(mutex_);
  return std::ranges::any_of(
      peers_, [now](const auto& peer) { return now - peer.second.heard < kPeerLoadLasts; });
}

Gossip Fleet::take_update(Clock::time_point now) {
  const Lock lock(mutex_);
  age(now);
  note_newcomers(now);
  peers_notified_ = false;
  Gossip update{.sender = id_, .placements = std::exchange(unsent_placements_, {})};
  for (const Worker& worker : workers_) {
    update.loads.push_back({worker.target->id, worker.in_flight, worker.recent_conversations});
  }
  for (const Worker& worker : workers_) worker.ranks.share_loads(worker.target->id, update.loads);
  return update;
}

void Fleet::merge(const Gossip& update, Clock::time_point now) {
  if (update.sender == id_) return;  // replicas may all be given one list of peers
  const Lock lock(mutex_);
  peers_[update.sender] = {update.loads, now};
  for (const Placement& placement : update.placements) table_.apply(placement);
}

// Not those that could not be reached, which may be this replica's own trouble.
Ejections Fleet::ejections(Clock::time_point now) const {
  const Lock lock(mutex_);
  Ejections ejections;
  for (const Worker& worker : workers_) {
    const auto ejection = worker.detector.ejection(now);
    if (ejection && ejection->left > Clock::duration::zero() &&
        ejection->fault > Fault::kUnresponsive) {
      ejections[worker.target->id] = *ejection;
    }
  }
  return ejections;
}

void Fleet::merge(const Ejections& ejections, Clock::time_point now) {
  const Lock lock(mutex_);
  for (const auto& [id, ejection] : ejections) {
    Worker* const worker = find(id);
    if (worker && can_spare(*worker, now) && worker->detector.adopt(ejection, now)) {
      note_ejection(*worker, now);
    }
  }
}

Gossip Fleet::snapshot() const {
  const auto copy_of_table = [this] {
    const Lock lock(mutex_);
    return table_;
  };
  return {.sender = id_, .placements = copy_of_table().all()};  // Sorts it without the lock.
}

void Fleet::restore(const Gossip& snapshot) {
  const Lock lock(mutex_);
  table_.restore(snapshot.placements);
}

FleetReport Fleet::report(Clock::time_point now) const {
  const Lock lock(mutex_);
  FleetReport report{.retries = retry_budget_};
  for (const Worker& worker : workers_) {
    std::optional<Fault> out_for;
    if (const auto ejection = worker.detector.ejection(now)) out_for = ejection->fault;
    if (worker.target->down) out_for = Fault::kUnresponsive;
    report.workers.push_back({{worker.target->name, worker.ready, worker.in_flight},
                              worker.ready ? out_for : std::nullopt,
                              worker.counters,
                              {worker.ranks.loads().begin(), worker.ranks.loads().end()}});
  }
  return report;
}

Fleet::Worker* Fleet::find(WorkerId id) {
  const auto found = std::ranges::find(workers_, id, [](const Worker& w) { return w.target->id; });
  return found == workers_.end() ? nullptr : &*found;
}

void Fleet::find_candidates(const Demand& demand, Clock::time_point now) {
  candidates_.clear();
  // No other worker has a stored response, so its own is tried however it has fared.
  for (const Placement& holder : table_.find(demand.conversation.response)) {
    const Worker* worker = find(holder.worker);
    if (worker && worker->tier(demand, now) != Tier::kUnusable) {
      return candidates_.push_back(load_of(*worker, now));
    }
  }
  // A model that no worker lists is left to an engine to refuse, or to take for its own.
  const Key model = demand.conversation.model;
  const bool is_listed = std::ranges::any_of(workers_, [&](auto& w) { return w.lists(model); });
  Tier best = Tier::kUnready;
  for (const Worker& worker : workers_) {
    if (is_listed && !worker.models.empty() && !worker.lists(model)) continue;
    const Tier tier = worker.tier(demand, now);
    if (tier < best) candidates_.clear();
    if (tier <= best) candidates_.push_back(load_of(worker, now));
    best = std::min(best, tier);
  }
}

void Fleet::note_newcomers(Clock::time_point now) {
  for (Worker& worker : workers_) {
    const Availability before = std::exchange(worker.availability, worker.availability_at(now));
    if (worker.availability <= before) continue;
    worker.joined = table_.mark_time();
    worker.new_until = now + kNewFor;
    for (Worker& any : workers_) any.recent_conversations = any.usual_in_flight = 0;
    for (auto& [id, peer] : peers_) {
      for (Load& share : peer.loads) share.recent_conversations = 0;
    }
  }
}

void Fleet::confirm_failure(const PendingFailure& failure, Clock::time_point now) {
  Worker* const worker = find(failure.worker);
  if (!worker || !worker->detector.confirm_pending(failure.time) || !can_spare(*worker, now))
    return;
  worker->detector.eject(failure.fault, now);
  note_ejection(*worker, now);
  notify_peers();
}

bool Fleet::can_spare(const Worker& worker, Clock::time_point now) const {
  return std::ranges::any_of(workers_, [&](const Worker& other) {
    return &other != &worker && other.availability_at(now) != Availability::kNone;
  });
}

void Fleet::note_ejection(Worker& worker, Clock::time_point now) {
  const Ejection ejection = worker.detector.ejection(now).value_or(Ejection{});
  ++worker.counters.ejections;
  spdlog::warn("worker {} is ejected for {}: {}", worker.target->name,
               format_duration(std::chrono::ceil<std::chrono::seconds>(ejection.left)),
               fault_name(ejection.fault));
}

Load Fleet::load_of(const Worker& worker, Clock::time_point now) const {
  Load total{worker.target->id, worker.in_flight + worker.detector.pending_failures(),
             worker.recent_conversations, now < worker.new_until ? worker.joined : 0,
             worker.usual_in_flight};
  for (const auto& [id, peer] : peers_) {
    const auto share = std::ranges::find(peer.loads, total.worker, &Load::worker);
    if (share == peer.loads.end()) continue;
    total.in_flight += share->in_flight;
    total.recent_conversations += share->recent_conversations;
  }
  return total;
}

void Fleet::apply(const Placement& placement) {
  table_.apply(placement);
  if (on_update_) unsent_placements_.push_back(placement);
}

void Fleet::age(Clock::time_point now) {
  if (now - aged_ < std::chrono::seconds(1)) return;
  const double factor = std::exp2(-(now - std::exchange(aged_, now)) / kRecentHalfLife);
  for (Worker& worker : workers_) {
    worker.recent_conversations *= factor;
    worker.ranks.age(factor);
  }
  std::erase_if(peers_,
                [now](const auto& peer) { return now - peer.second.heard > kPeerLoadLasts; });
}

void Fleet::forget_departed() {
  std::erase_if(workers_, [](const Worker& w) { return !w.listed && w.in_flight == 0; });
}

void Fleet::notify_peers() {
  if (on_update_ && !std::exchange(peers_notified_, true)) on_update_();
}

}  // namespace relayout::gateway
