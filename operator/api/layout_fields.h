// The one list of Layout's fields. JSON, `vary`, revisions and the engines' checks all read it.
#pragma once

#include <boost/mp11/tuple.hpp>

#include "api/spec.h"

namespace relayout::api {

template <typename T>
struct LayoutField {
  std::string_view key;
  T Layout::* member;
  std::string_view name_prefix;  // before the value, in the name of a candidate from `vary`
  std::type_identity_t<T> same_as_unset{};
};

template <typename T, typename... Rest>
LayoutField(const char*, T Layout::*, Rest...) -> LayoutField<T>;

// In the order in which they appear in such a name.
inline const std::tuple kLayoutFields{
    LayoutField{"replicas", &Layout::replicas, "r"},
    LayoutField{"tensorParallel", &Layout::tensor_parallel, "tp"},
    LayoutField{"dataParallel", &Layout::data_parallel, "dp", 1},
    LayoutField{"pipelineParallel", &Layout::pipeline_parallel, "pp", 1},
    LayoutField{"expertParallel", &Layout::expert_parallel, "ep", 1},
    LayoutField{"contextLength", &Layout::context_length, "ctx"},
    LayoutField{"chunkedPrefillSize", &Layout::chunked_prefill_size, "chunk"},
    LayoutField{"maxTotalTokens", &Layout::max_total_tokens, "pool"},
    LayoutField{"maxRunningRequests", &Layout::max_running_requests, "run"},
    LayoutField{"cudaGraphMaxBatchSize", &Layout::cuda_graph_max_batch_size, "graph"},
    LayoutField{"kvCacheDtype", &Layout::kv_cache_dtype, "kv-"},
    LayoutField{"memoryFraction", &Layout::memory_fraction, "mem"},
    LayoutField{"prefixCache", &Layout::prefix_cache, "prefix"},
    LayoutField{"hierarchicalCache", &Layout::hierarchical_cache, "hicache"},
    LayoutField{"engram", &Layout::engram, "engram-"},
    LayoutField{"strictThinking", &Layout::strict_thinking, "strict", false},
    LayoutField{"speculative", &Layout::speculative, ""},
};

void for_each_layout_field(const auto& visit) { boost::mp11::tuple_for_each(kLayoutFields, visit); }

}  // namespace relayout::api
