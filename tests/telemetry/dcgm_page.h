#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "results/bench_request.h"

namespace relayout::telemetry {

inline constexpr char kOurLabels[] = R"(namespace="lab",pod="w0")";

inline results::BenchWorker our_worker(int gpus = 1) {
  return {.pod = "w0", .namespace_name = "lab", .gpus = gpus, .node = "n1"};
}

// By the name after DCGM_FI_DEV_.
using Fields = std::map<std::string, double>;

// A GPU under steady load, at 600 W.
inline Fields busy_fields(double seconds) {
  return {{"FB_USED", 70'000},      {"FB_FREE", 10'000},
          {"GPU_UTIL", 90},         {"POWER_USAGE", 590},
          {"ECC_DBE_VOL_TOTAL", 4}, {"TOTAL_ENERGY_CONSUMPTION", 5e9 + 600'000 * seconds},
          {"XID_ERRORS", 0}};
}

inline std::string dcgm_page(const Fields& fields, std::string_view uuid = "GPU-a",
                             std::string_view labels = kOurLabels) {
  std::string page;
  for (const auto& [name, value] : fields) {
    page += fmt::format("DCGM_FI_DEV_{}{{gpu=\"0\",UUID=\"{}\",modelName=\"B300\",{}}} {}\n", name,
                        uuid, labels, value);
  }
  return page;
}

}  // namespace relayout::telemetry
