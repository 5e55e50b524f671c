#include "gateway/gossip.h"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>
#include <cstring>

#include "base/error.h"
#include "base/json.h"

namespace relayout::gateway {
namespace {

using boost::endian::little_int16_t;
using boost::endian::little_uint24_t;
using boost::endian::little_uint32_t;
using boost::endian::little_uint64_t;

// The largest that a double holds exactly.
constexpr uint64_t kMostThousandths = uint64_t{1} << 53;

// These have no alignment, and so no padding.
struct GossipRecord {
  little_uint64_t sender;
  little_uint32_t loads;
};
struct LoadRecord {
  little_uint32_t worker;
  little_uint24_t in_flight;
  little_uint64_t recent_thousandths;
};
struct PlacementRecord {
  little_uint64_t key;
  little_uint32_t worker;
  little_int16_t expected;
};

template <typename Record>
void write_record(std::string& bytes, const Record& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

template <typename Record>
Record read_record(std::string_view& bytes) {
  Record record;
  if (bytes.size() < sizeof record) throw BadInput("the placements end inside a record");
  std::memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return record;
}

}  // namespace

std::string encode(const Gossip& gossip) {
  std::string bytes;
  write_record(bytes, GossipRecord{gossip.sender, static_cast<uint32_t>(gossip.loads.size())});
  for (const Load& load : gossip.loads) {
    write_record(bytes, LoadRecord{load.worker, static_cast<uint32_t>(load.in_flight),
                                   static_cast<uint64_t>(load.recent_conversations * 1000)});
  }
  for (const auto& [key, worker, expected] : gossip.placements) {
    write_record(bytes, PlacementRecord{key, worker, expected});
  }
  return bytes;
}

Gossip decode_gossip(std::string_view bytes) {
  const auto header = read_record<GossipRecord>(bytes);
  Gossip gossip{.sender = header.sender};
  while (gossip.loads.size() < header.loads) {
    const auto load = read_record<LoadRecord>(bytes);
    if (load.recent_thousandths > kMostThousandths) throw BadInput("a load is impossibly large");
    gossip.loads.push_back({load.worker, static_cast<int>(load.in_flight),
                            static_cast<double>(load.recent_thousandths) / 1000});
  }
  while (!bytes.empty()) {
    const auto placement = read_record<PlacementRecord>(bytes);
    gossip.placements.push_back({placement.key, placement.worker, placement.expected});
  }
  return gossip;
}

std::string encode(const Ejections& ejections) {
  Json list = Json::array();
  for (const auto& [worker, ejection] : ejections) {
    list.push_back({{"worker", worker},
                    {"reason", fault_name(ejection.fault)},
                    {"round", ejection.round},
                    {"milliseconds", ejection.left / std::chrono::milliseconds(1)}});
  }
  return dump(list);
}

Ejections decode_ejections(std::string_view text) {
  constexpr int64_t kMost = 1'000'000;
  Ejections ejections;
  for (const Json& entry : parse_json(text, "the ejections")) {
    const auto* name = std::ranges::find(kFaultNames, dig_string(entry, {"reason"}));
    if (name == kFaultNames.end()) throw BadInput("an ejection has no known reason");
    const auto bounded = [&](const char* key) {
      return static_cast<int>(std::clamp<int64_t>(dig_int(entry, {key}), 1, kMost));
    };
    ejections[static_cast<WorkerId>(dig_int(entry, {"worker"}))] = {
        static_cast<Fault>(name - kFaultNames.begin()), bounded("round"),
        std::chrono::milliseconds(bounded("milliseconds"))};
  }
  return ejections;
}

}  // namespace relayout::gateway
