#include "gateway/ranks.h"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>

#include "gateway/transcript.h"

namespace relayout::gateway {
namespace {

// Between replicas, a worker's ranks have the ids that follow its own.
WorkerId first_rank_id(WorkerId worker) { return worker + 1; }

}  // namespace

Key rank_key(Key key, WorkerId worker) {
  const boost::endian::little_uint64_t bytes = key;
  return key == 0 ? 0 : hash_bytes({reinterpret_cast<const char*>(&bytes), sizeof bytes}, worker);
}

void Ranks::set_count(int count) {
  count_ = count;
  while (std::ssize(loads_) < count) loads_.push_back({static_cast<WorkerId>(loads_.size())});
}

std::span<const Load> Ranks::loads() const {
  return std::span(loads_).first(count_ > 1 ? count_ : 0);
}

void Ranks::share_loads(WorkerId worker, std::vector<Load>& shared) const {
  for (const Load& rank : loads()) {
    shared.push_back(
        {first_rank_id(worker) + rank.worker, rank.in_flight, rank.recent_conversations});
  }
}

void Ranks::add_shared_loads(WorkerId worker, std::span<const Load> shared, std::span<Load> loads) {
  for (const Load& share : shared) {
    const WorkerId rank = share.worker - first_rank_id(worker);
    if (rank >= loads.size()) continue;
    loads[rank].in_flight += share.in_flight;
    loads[rank].recent_conversations += share.recent_conversations;
  }
}

void Ranks::begin_request(const Route& route) {
  int in_flight = 0;
  for (const Load& rank : loads_) in_flight += rank.in_flight;
  for (Load& rank : loads_) {
    rank.usual_in_flight = next_usual_in_flight(rank.usual_in_flight, rank.in_flight, in_flight);
  }
  ++loads_[route.worker].in_flight;
  if (route.is_new()) ++loads_[route.worker].recent_conversations;
}

void Ranks::age(double factor) {
  for (Load& rank : loads_) rank.recent_conversations *= factor;
}

Route route_to_rank(const Conversation& conversation, WorkerId worker, std::span<const Load> ranks,
                    const PlacementTable& table, int siblings) {
  Conversation within{.session = rank_key(conversation.session, worker),
                      .whole = rank_key(conversation.whole, worker)};
  // No rank owns a stored response, so it binds no more than a history does.
  if (conversation.response != 0) within.earlier.push_back(rank_key(conversation.response, worker));
  for (const Key key : conversation.earlier) within.earlier.push_back(rank_key(key, worker));
  for (const Key key : conversation.prefixes) within.prefixes.push_back(rank_key(key, worker));
  return route(within, ranks, table, siblings);
}

}  // namespace relayout::gateway
