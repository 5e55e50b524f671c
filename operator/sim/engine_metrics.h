#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "sim/scheduler.h"
#include "sim/settings.h"

namespace relayout::sim {

// The engine's /metrics page. The names are spelled out here, not taken from engines/, so that a
// mistake there shows in a test.
std::string engine_metrics(const Settings& settings, std::span<const Load> ranks,
                           int64_t pool_tokens);

}  // namespace relayout::sim
