#include "results/starvation.h"

#include <algorithm>
#include <map>

#include "results/statistics.h"

namespace relayout::results {

std::vector<double> lost_turns(std::span<const RequestRecord* const> records, int users) {
  constexpr double kTimesTheUsual = 5;
  constexpr double kShortestSeconds = 1;
  std::vector<double> lost(records.size());
  if (users < 2 || records.empty()) return lost;

  const auto kind_of = [](const RequestRecord* r) {
    return std::pair(r->document_tokens, r->follow_up);
  };
  std::map<decltype(kind_of(nullptr)), std::vector<double>> waits;
  std::vector<double> latencies;
  std::vector<double> ends;
  for (const RequestRecord* record : records) {
    waits[kind_of(record)].push_back(record->first_token.value_or(0));
    latencies.push_back(record->latency);
    ends.push_back(record->start + record->latency);
  }
  for (auto& [kind, seconds] : waits) std::ranges::sort(seconds);
  std::ranges::sort(ends);
  const double usual_latency = median(std::move(latencies));

  for (size_t i = 0; i < records.size(); ++i) {
    const RequestRecord& record = *records[i];
    // A long document takes long to read. The quickest of its kind show how long.
    const std::vector<double>& of_its_kind = waits[kind_of(&record)];
    const double usual = std::max(usual_latency, of_its_kind[of_its_kind.size() / 10]);
    if (record.silence < std::max(kTimesTheUsual * usual, kShortestSeconds)) continue;
    const double until = record.start + record.silence_end;
    const auto served = std::ranges::lower_bound(ends, until) -
                        std::ranges::lower_bound(ends, until - record.silence);
    // In a fair queue, or while the whole server stalls, nobody is served twice meanwhile.
    if (served >= users) lost[i] = static_cast<double>(served) / users;
  }
  return lost;
}

}  // namespace relayout::results
