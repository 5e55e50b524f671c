// What each kind of suite does. docs/benchmarks.md says how to add one.
#pragma once

#include <functional>
#include <vector>

#include "api/suite.h"
#include "bench/plan.h"
#include "bench/prompt_sources.h"
#include "bench/rig.h"

namespace relayout::bench {

// Measures one round of a case, or of several that depend on each other. It runs once a round, and
// again if that was disturbed. The salt is new each time; nothing else may change the requests.
using Step = std::function<void(Rig&, Salt)>;

// These read files and ask the server for sizes, but put no load on it. The suite must outlive the
// steps.
std::vector<Step> steps_of(const api::ChatSuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::PrefixCacheSuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::MatrixSuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::ArrivalSuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::AcceptanceSuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::CapacitySuite& suite, PromptSources& sources);
std::vector<Step> steps_of(const api::FidelitySuite& suite, PromptSources& sources);

}  // namespace relayout::bench
