#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/spec.h"
#include "results/records.h"

namespace relayout::decision {

// Why a soak that has run this `share` of its window need not go on: a clause with the figures.
// Validity and latency count as breached only if they would fail even among twice the responses
// that the pace so far promises, all the others good. The round so far then fails the same gate.
std::optional<std::string> find_breach(const api::Gates& gates, const api::Suite& suite,
                                       std::span<const results::RequestRecord> records,
                                       std::span<const results::GpuTelemetry> gpus, double share);

}  // namespace relayout::decision
