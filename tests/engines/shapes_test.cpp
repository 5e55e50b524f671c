// Data-parallel ranks, pipeline stages, and replicas over several nodes.
#include "engines/engine.h"
#include "tests/engines/support.h"

namespace relayout::engines {
namespace {

std::string flags_of(std::string_view engine, std::string_view patch, int pod_index = 0) {
  return joined(command_line(workers_on(engine, patch), {.pod_index = pod_index}).args) + " ";
}

std::string refusal_of(std::string_view engine, std::string_view patch) {
  return complaint_of([&] { check(layout_on(engine, patch)); });
}

constexpr char kRanks[] =
    "layout: {tensorParallel: 2, dataParallel: 4, expertParallel: 8, maxRunningRequests: 16, "
    "chunkedPrefillSize: 2048}";
constexpr char kTwoNodes[] =
    "{layout: {tensorParallel: 8, pipelineParallel: 2}, gpus: {perNode: 8}}";

TEST(Shapes, SGLangCountsAllRanksTogether) {
  EXPECT_THAT(flags_of("SGLang", kRanks),
              AllOf(HasSubstr("--tp-size 8 --attn-dp-size 4 --ep-size 8 "),
                    HasSubstr("--chunked-prefill-size 8192 --max-running-requests 64 ")));
  EXPECT_THAT(
      flags_of("SGLang", "{layout: {dataParallel: 2}, engine: {args: [--enable-dp-attention]}}"),
      HasSubstr("--tp-size 8 --dp-size 2 "));
  EXPECT_THAT(flags_of("SGLang", "layout: {dataParallel: 2, speculative: {method: DSpark}}"),
              HasSubstr("--enable-dp-lm-head"));
}

TEST(Shapes, VllmCountsEachRank) {
  EXPECT_THAT(flags_of("vLLM", kRanks),
              HasSubstr("--tensor-parallel-size 2 --data-parallel-size 4 --enable-expert-parallel "
                        "--max-num-batched-tokens 2048 --max-num-seqs 16 "));
}

TEST(Shapes, EachPodOfAGroupKnowsItsPlaceAndItsLeader) {
  EXPECT_THAT(flags_of("SGLang", kTwoNodes, 1),
              HasSubstr("--tp-size 8 --pp-size 2 --nnodes 2 --node-rank 1 --dist-init-addr "
                        "$(LWS_LEADER_ADDRESS):20000 "));
  EXPECT_THAT(flags_of("vLLM", kTwoNodes),
              AllOf(HasSubstr("--nnodes 2 --node-rank 0 --master-addr $(LWS_LEADER_ADDRESS) "),
                    Not(HasSubstr("--headless"))));
  // A headless vLLM exits if it is given API servers.
  constexpr char kServers[] = "{gpus: {perNode: 2}, engine: {args: [--api-server-count=2]}}";
  EXPECT_THAT(flags_of("vLLM", kServers), HasSubstr("--api-server-count=2"));
  EXPECT_THAT(flags_of("vLLM", kServers, 1),
              AllOf(HasSubstr("--headless"), Not(HasSubstr("--api-server-count"))));
}

TEST(Shapes, AReplicaHasTheFewestEqualPods) {
  const auto pods = [](int width, int per_node) {
    const auto patch =
        fmt::format("{{layout: {{tensorParallel: {}}}, gpus: {{perNode: {}}}}}", width, per_node);
    const api::Topology topology = workers_on("vLLM", patch).topology();
    return std::pair(topology.pods_per_replica, topology.gpus_per_pod);
  };
  EXPECT_EQ(pods(4, 8), std::pair(1, 4));
  EXPECT_EQ(pods(16, 8), std::pair(2, 8));
  EXPECT_EQ(pods(12, 8), std::pair(2, 6));
}

TEST(Shapes, WhatChangesNoPodChangesNoName) {
  const auto name = [](std::string_view patch) { return api::revision(workers_on("vLLM", patch)); };
  EXPECT_EQ(name("{layout: {dataParallel: 1, pipelineParallel: 1}, gpus: {perNode: 4}}"),
            name("{}"));
  EXPECT_EQ(name("gpus: {perNode: 3}"), name("gpus: {perNode: 2}"));
  EXPECT_NE(name("gpus: {perNode: 2}"), name("{}"));
}

TEST(Shapes, RanksInArgumentsKeepTheirMeaning) {
  for (const char* args : {"[--attn-dp-size=2]", "[--dp=2, --enable-dp-attention]"}) {
    const auto patch =
        fmt::format("{{layout: {{maxRunningRequests: 6}}, engine: {{args: {}}}}}", args);
    EXPECT_EQ(workers_on("SGLang", patch).gpu_total(), 4);
    EXPECT_EQ(data_parallel_ranks(workers_on("SGLang", patch)), 2);
    EXPECT_THAT(flags_of("SGLang", patch), HasSubstr("--tp-size 4 --max-running-requests 6 "));
  }
}

TEST(Shapes, AreReadAsTheyWereWritten) {
  for (const char* engine : {"SGLang", "vLLM"}) {
    for (const char* patch : {kRanks, kTwoNodes}) {
      const api::WorkerSpec written = workers_on(engine, patch);
      const int last = written.topology().pods_per_replica - 1;
      const Invocation read =
          parse_invocation(written.engine.type, command_line(written, {.pod_index = last}).args);
      EXPECT_EQ(Json(read.workers.layout), Json(written.layout)) << engine;
      EXPECT_EQ(read.workers.gpus.per_node, written.gpus.per_node) << engine;
      EXPECT_EQ(read.pod_index, last);
      EXPECT_EQ(read.leader_address.value_or(""), last > 0 ? "$(LWS_LEADER_ADDRESS)" : "");
    }
  }
}

TEST(Shapes, ThatCannotStartAreRefused) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"SGLang", "engine: {args: [--attn-dp-size=3]}", "does not divide 4"},
      {"SGLang", "engine: {args: [--dp=8, --enable-dp-attention]}", "does not divide 4"},
      {"SGLang", "engine: {args: [--dp=2]}", "set layout.replicas"},
      {"SGLang", "engine: {args: [--pp-size=2]}", "set layout.pipelineParallel"},
      {"SGLang", "engine: {args: [--nnodes=2]}", "set gpus.perNode"},
      {"SGLang", "{layout: {dataParallel: 2}, engine: {args: [--attn-dp-size=4]}}",
       "contradicts layout.dataParallel"},
      {"SGLang", "layout: {dataParallel: 2, speculative: {method: NGram}}", "ngram speculation"},
      {"SGLang", "engine: {args: [--attn-dp-size=2, --speculative-algorithm=STANDALONE]}",
       "standalone speculation"},
      {"SGLang", "{layout: {speculative: {method: DSpark}}, engine: {args: [--attn-dp-size=2]}}",
       "needs --enable-dp-lm-head"},
      {"SGLang",
       "{layout: {dataParallel: 2, speculative: {method: DSpark}}, engine: {args: "
       "[--moe-a2a-backend=deepep]}}",
       "none, megamoe or mori"},
      {"SGLang", "layout: {pipelineParallel: 2, speculative: {method: MTP}}",
       "SGLANG_ENABLE_PP_SPEC"},
      {"SGLang", "engine: {args: [--moe-dense-tp-size=2]}", "must be 1 or 4"},
      {"SGLang", "{layout: {pipelineParallel: 3}, gpus: {perNode: 6}}", "cut a pipeline stage"},
      {"SGLang", "{gpus: {perNode: 2}, engine: {args: [--node-rank=0]}}",
       "contradicts gpus.perNode"},
      {"vLLM", "engine: {args: [-dp, '2']}", "set layout.dataParallel"},
      {"vLLM", "layout: {dataParallel: 2, expertParallel: 4}", "use 1 or 8"},
      {"vLLM", "{layout: {dataParallel: 2}, engine: {args: [--data-parallel-hybrid-lb]}}",
       "contradicts layout.dataParallel"},
      {"vLLM", "{layout: {dataParallel: 3}, gpus: {perNode: 6}}", "cut a rank"},
      {"vLLM", "{gpus: {perNode: 2}, engine: {args: [--distributed-executor-backend=ray]}}",
       "contradicts gpus.perNode"},
      {"vLLM", "{layout: {dataParallel: 2}, engine: {args: [-dcp=8]}}", "must divide 4"},
      {"vLLM", "{layout: {tensorParallel: 1}, engine: {args: [-ep, --enable-eplb]}}",
       "several GPUs"},
      {"vLLM", "engine: {args: [--enable-eplb]}", "set expertParallel to 4"},
      {"vLLM", "engine: {args: [--data-parallel-size-local=4]}", "more than the one rank"},
      {"vLLM", "{layout: {pipelineParallel: 2}, engine: {args: [--enable-elastic-ep]}}",
       "no --enable-elastic-ep"},
      {"SGLang", "{layout: {dataParallel: 2}, engine: {args: [--attn-cp-size=8]}}",
       "--attn-cp-size must divide 4"},
      {"SGLang", "engine: {args: [--attn-cp-size=2, --shared-experts-tp-size=4]}",
       "--shared-experts-tp-size must divide 2"},
      {"SGLang", "engine: {args: [--moe-dp-size=8]}", "--moe-dp-size must divide 4"},
      {"SGLang", "{layout: {pipelineParallel: 2}, engine: {args: [--moe-dp-size=2]}}",
       "no --moe-dp-size"},
      {"SGLang", "{layout: {pipelineParallel: 2}, engine: {args: [--enable-pdmux]}}",
       "no --enable-pdmux"},
      {"SGLang", "engine: {args: [--enable-two-batch-overlap]}", "several ranks or an"},
      {"SGLang", "{layout: {dataParallel: 2}, engine: {args: [--enable-tp-lm-head-all-to-all]}}",
       "ranks of one GPU"},
      {"LlamaCpp", "layout: {dataParallel: 2}", "cannot express dataParallel"},
      {"LlamaCpp", "gpus: {perNode: 2}", "cannot express perNode"}};
  for (const auto& [engine, patch, says] : cases) {
    EXPECT_THAT(refusal_of(engine, patch), HasSubstr(says)) << patch;
  }
  EXPECT_EQ(refusal_of("SGLang",
                       "{layout: {pipelineParallel: 2, speculative: {method: MTP}}, engine: {env: "
                       "[{name: SGLANG_ENABLE_PP_SPEC, value: '1'}]}}"),
            "");
}

TEST(Shapes, ThatSuitTheirFlagsAreAccepted) {
  const std::pair<const char*, const char*> cases[] = {
      {"vLLM", "{layout: {expertParallel: 4}, engine: {args: [-dcp=2, --enable-eplb, -dpl=1]}}"},
      {"vLLM", "engine: {args: [-ep, --enable-eplb, --enable-elastic-ep]}"},
      {"vLLM", "{layout: {tensorParallel: 1}, engine: {args: [--no-enable-eplb]}}"},
      {"SGLang", "engine: {args: [--attn-cp-size=2, --shared-experts-tp-size=2, --moe-dp-size=2]}"},
      {"SGLang", "engine: {args: [--enable-two-batch-overlap, --moe-a2a-backend=deepep]}"},
      {"SGLang", "engine: {args: [--enable-two-batch-overlap, --attn-dp-size=2]}"},
      {"SGLang", "engine: {args: [--enable-tp-lm-head-all-to-all, --attn-dp-size=4]}"}};
  for (const auto& [engine, patch] : cases) EXPECT_EQ(refusal_of(engine, patch), "") << patch;
}

api::Resolved varied(std::string_view vary, std::string_view more = "") {
  return layout_on("SGLang", fmt::format("{{layout: {{expertParallel: 4}}, {} sweep: {{vary: {}, "
                                         "suites: [{{name: c, chat: {{users: [1]}}}}]}}}}",
                                         more, vary));
}

TEST(Shapes, VaryLeavesOutWhatCannotStart) {
  const api::Resolved layout = varied(
      "{tensorParallel: [1, 4], dataParallel: [1, 2], speculative: [{method: None}, {method: "
      "NGram}]}");
  check(layout);
  std::vector<std::string> tried;
  for (const api::Variant& variant : layout.variants) {
    if (!variant.is_tried()) continue;
    tried.push_back(fmt::format("{} {} EP{}", variant.name, variant.workers.shape(),
                                variant.workers.layout.expert_parallel.value()));
  }
  EXPECT_THAT(tried, ElementsAre("baseline 1×TP4 EP4", "tp1-dp1-nospec 4×TP1 EP1",
                                 "tp1-dp1-ngram 4×TP1 EP1", "tp1-dp2-nospec 2×TP1×DP2 EP2",
                                 "tp4-dp1-ngram 1×TP4 EP4"));
  EXPECT_THAT(layout.find_variant("tp1-dp2-ngram")->left_out.value(), HasSubstr("would not start"));
  EXPECT_THAT(layout.find_variant("tp4-dp2-nospec")->left_out.value(), HasSubstr("base's 4 GPUs"));

  const api::Resolved by_args =
      varied("{tensorParallel: [1, 2]}", "engine: {args: [--attn-dp-size=2]},");
  EXPECT_TRUE(by_args.find_variant("tp1")->left_out);
  EXPECT_TRUE(by_args.find_variant("tp2")->is_tried());
}

TEST(Shapes, AStoredSpecOpensThoughACandidateCannotStart) {
  const api::Resolved written = layout_on("vLLM", R"(
    engine: {args: [-dcp=4]}
    sweep:
      candidates: [{name: narrow, layout: {tensorParallel: 2}}]
      suites: [{name: c, chat: {users: [1]}}])");
  EXPECT_THAT(complaint_of([&] { check(written); }), HasSubstr("must divide 2"));
  const api::Resolved stored = resolve_stored(yaml("metadata: {name: chat}"), written.raw_spec);
  EXPECT_TRUE(problems_in_variants(stored, problems).empty());
  EXPECT_THAT(command_line(stored.baseline().workers).args, Contains("-dcp=4"));
}

TEST(Shapes, AVaryOfWhichNothingIsLeftIsRefused) {
  EXPECT_THAT(complaint_of([] { varied("{dataParallel: [2, 4]}"); }),
              HasSubstr("in dp2, workers of TP4×DP2 cannot share"));
  EXPECT_THAT(complaint_of([] {
                check(varied("{tensorParallel: [1, 2]}", "engine: {args: [--attn-dp-size=4]},"));
              }),
              HasSubstr("does not divide 2"));
}

}  // namespace
}  // namespace relayout::engines
