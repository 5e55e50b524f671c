// Names that the gateway shares with the operator and the load generator.
#pragma once

#include <string_view>

namespace relayout {

// On the workers' Service, with the value kRefuseLiveTraffic, while outside requests are turned
// away.
inline constexpr char kLiveTrafficLabel[] = "relayout.dev/live-traffic";
inline constexpr char kRefuseLiveTraffic[] = "refuse";

inline constexpr std::string_view kBenchKeyHeader = "X-Relayout-Bench-Key";
inline constexpr std::string_view kSessionHeader = "X-Session-ID";
inline constexpr std::string_view kWorkerHeader = "X-Relayout-Worker";

}  // namespace relayout
