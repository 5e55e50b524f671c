#include "gateway/routing.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>

namespace relayout::gateway {
namespace {

// A regenerated or edited answer is a second follow-up to one request, and belongs on the same
// worker. Many more than that are strangers who start from a canned exchange.
constexpr int kSpareFollowUps = 3;
// A person has one request open, or two. A session with more is shared, and called hot.
constexpr int kSiblingsOfAHotSession = 2;
// An agent's few parallel calls are worth keeping on the worker that has their prefix.
constexpr int kLeastLoadToBeHot = 4;
constexpr double kMostLoadForAHotSession = 1.15;  // of the mean
// Requests in flight swing by chance, so a single conversation leaves only a worker that is
// swamped.
constexpr double kMostLoadForAConversation = 1.5;
constexpr int kRandomVariation = 8;

using Holders = PlacementTable::Holders;

// Where a known conversation has its cache.
struct Home {
  const Load* load = nullptr;
  uint64_t last_turn = 0;  // on the table's clock
  Key history = 0;         // the earlier request that this one follows, if any
  bool is_one_of_many = false;
};

const Load* load_of(WorkerId worker, std::span<const Load> workers) {
  const auto found = std::ranges::find(workers, worker, &Load::worker);
  return found == workers.end() ? nullptr : &*found;
}

bool is_lighter(const Load& a, const Load& b) {
  return std::tie(a.in_flight, a.recent_conversations) <
         std::tie(b.in_flight, b.recent_conversations);
}

bool is_close_to_the_others(const Load& load, std::span<const Load> workers) {
  return std::ranges::all_of(workers, [&](const Load& other) {
    return load.in_flight <= other.in_flight + 1 + other.in_flight / 16 &&
           load.recent_conversations <= other.recent_conversations * 1.1 + 4;
  });
}

template <typename Field>
double mean_of(std::span<const Load> workers, Field field) {
  double total = 0;
  for (const Load& load : workers) total += load.*field;
  return total / static_cast<double>(workers.size());
}

bool is_too_hot(const Load& load, std::span<const Load> workers) {
  return load.in_flight >= kLeastLoadToBeHot &&
         load.in_flight > kMostLoadForAHotSession * mean_of(workers, &Load::in_flight);
}

bool has_been_too_hot(const Load& load, std::span<const Load> workers) {
  return load.usual_in_flight >
         kMostLoadForAHotSession * mean_of(workers, &Load::usual_in_flight) + 1;
}

// A hot session's conversations may have begun on one worker while it was cool.
bool must_shed(const Load& load, std::span<const Load> workers, bool session_is_hot) {
  return load.in_flight >
             kMostLoadForAConversation * mean_of(workers, &Load::in_flight) + kRandomVariation ||
         (session_is_hot && is_too_hot(load, workers) && has_been_too_hot(load, workers));
}

const Load& lightest(std::span<const Load> workers) {
  return *std::ranges::min_element(workers, is_lighter);
}

template <typename Filter>
Holders keep_if(Holders holders, const Filter& is_wanted) {
  holders.erase(std::remove_if(holders.begin(), holders.end(), std::not_fn(is_wanted)),
                holders.end());
  return holders;
}

Holders holders_of(Key key, std::span<const Load> workers, const PlacementTable& table) {
  return keep_if(table.find(key), [&](auto& holder) { return load_of(holder.worker, workers); });
}

Home latest_of(const Holders& holders, std::span<const Load> workers, Key history = 0) {
  return {load_of(holders.front().worker, workers), holders.front().used, history};
}

Home lightest_of(const Holders& holders, std::span<const Load> workers, Key history = 0) {
  const auto load = [&](const Placement& holder) { return *load_of(holder.worker, workers); };
  const auto& best = *std::ranges::min_element(holders, is_lighter, load);
  return {load_of(best.worker, workers), best.used, history, holders.size() > 1};
}

// If its session is known, only among the workers of that.
std::optional<Home> find_history(const Conversation& conversation, const Holders& session,
                                 std::span<const Load> workers, const PlacementTable& table) {
  for (const Key key : conversation.earlier) {
    const Holders holders = keep_if(holders_of(key, workers, table), [&](auto& holder) {
      return holder.expected > -kSpareFollowUps &&
             (session.empty() || std::ranges::count(session, holder.worker, &Placement::worker));
    });
    const Holders expecting = keep_if(holders, [](auto& holder) { return holder.expected > 0; });
    if (!expecting.empty()) return lightest_of(expecting, workers, key);
    if (!holders.empty()) return latest_of(holders, workers, key);
  }
  return std::nullopt;
}

// The counts of recent conversations start again when a worker comes, and each conversation is
// counted at its next turn. That turn is its one chance to move to the newcomer.
Route stay_or_move(const Home& home, Affinity affinity, std::span<const Load> workers,
                   bool is_hot) {
  Route route{home.load->worker, affinity, {}, home.is_one_of_many};
  if (home.history != 0) route.placements.push_back({home.history, route.worker, -1});
  const Load* newcomer = nullptr;
  for (const Load& load : workers) {
    if (load.joined <= home.last_turn) continue;
    route.is_uncounted = true;
    if (!newcomer || load.recent_conversations < newcomer->recent_conversations) newcomer = &load;
  }
  if (newcomer && home.load->recent_conversations >= newcomer->recent_conversations * 1.05 + 1.2) {
    route.worker = newcomer->worker;
  } else if (must_shed(*home.load, workers, is_hot)) {
    route.worker = lightest(workers).worker;
  }
  if (route.worker != home.load->worker) route.affinity = Affinity::kMoved;
  return route;
}

// It takes in another worker only when those that it has are all too busy.
Route spread_hot_session(const Holders& session, std::span<const Load> workers) {
  const Load& best = *lightest_of(session, workers).load;
  return is_too_hot(best, workers) ? Route{lightest(workers).worker, Affinity::kMoved}
                                   : Route{best.worker, Affinity::kSession};
}

std::optional<Route> follow_prefix(const Conversation& conversation, std::span<const Load> workers,
                                   const PlacementTable& table) {
  for (const Key key : conversation.prefixes) {
    const Load* best = nullptr;
    for (const Placement& holder : table.find(key)) {
      const Load* load = load_of(holder.worker, workers);
      if (!load || !is_close_to_the_others(*load, workers)) continue;
      if (!best || is_lighter(*load, *best)) best = load;
    }
    if (best) return Route{best->worker, Affinity::kPrefix};
  }
  return std::nullopt;
}

Route choose_worker(const Conversation& conversation, std::span<const Load> workers,
                    const PlacementTable& table, int siblings) {
  if (const Holders stored = holders_of(conversation.response, workers, table); !stored.empty()) {
    return {stored.front().worker, Affinity::kResponse};
  }
  const Holders session = holders_of(conversation.session, workers, table);
  const bool is_hot = siblings >= kSiblingsOfAHotSession;
  const Affinity known = session.empty() ? Affinity::kHistory : Affinity::kSession;
  if (const auto home = find_history(conversation, session, workers, table)) {
    return stay_or_move(*home, known, workers, is_hot);
  }
  if (!session.empty()) {
    return is_hot ? spread_hot_session(session, workers)
                  : stay_or_move(latest_of(session, workers), known, workers, is_hot);
  }
  if (auto similar = follow_prefix(conversation, workers, table)) return std::move(*similar);
  return {lightest(workers).worker, Affinity::kNone};
}

}  // namespace

Route route(const Conversation& conversation, std::span<const Load> workers,
            const PlacementTable& table, int siblings) {
  Route route = choose_worker(conversation, workers, table, siblings);
  route.placements.reserve(route.placements.size() + conversation.prefixes.size() + 2);
  if (conversation.session) route.placements.push_back({conversation.session, route.worker});
  if (conversation.whole) route.placements.push_back({conversation.whole, route.worker, 1});
  for (const Key key : conversation.prefixes) route.placements.push_back({key, route.worker});
  return route;
}

}  // namespace relayout::gateway
