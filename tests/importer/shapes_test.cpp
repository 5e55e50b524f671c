// Ranks, stages, nodes and hardware, and the shapes that a sweep proposes.
#include "tests/importer/support.h"

namespace relayout::importer {
namespace {

TEST(ImportShapes, ReadsRanksAndStages) {
  const std::pair<const char*, const char*> cases[] = {
      {"vllm serve a/b -dp 8", "{replicas: 1, tensorParallel: 1, dataParallel: 8}"},
      {"vllm serve a/b -dp 4 -dpl 4 -tp 2 -ep",
       "{replicas: 1, tensorParallel: 2, dataParallel: 4, expertParallel: 8}"},
      {"vllm serve a/b -tp 4 -pp 2", "{replicas: 1, tensorParallel: 4, pipelineParallel: 2}"},
      {"sglang serve a/b --tp 2 --dp 4", "{replicas: 4, tensorParallel: 2}"},
      {"sglang serve a/b --tp 8 --attn-dp-size 4 --max-running-requests 64",
       "{replicas: 1, tensorParallel: 2, dataParallel: 4, maxRunningRequests: 16}"},
      {"sglang serve a/b --tp 2 --nnodes 1 --node-rank 0 --dist-init-addr 10.0.0.1:5000",
       "{replicas: 1, tensorParallel: 2}"}};
  for (const auto& [text, layout] : cases) {
    const Json spec = spec_from(text);
    EXPECT_EQ(spec["layout"], yaml(layout)) << text;
    EXPECT_FALSE(spec.contains("gpus") || spec["engine"].contains("args")) << text;
  }
}

TEST(ImportShapes, ReadsEachWayToSpanNodes) {
  for (const char* text :
       {"vllm serve a/b -tp 16 --nnodes 2 --node-rank 0 --master-addr $HEAD --master-port 1",
        "vllm serve a/b -tp 8 -pp 2 -n 2 --distributed-executor-backend ray",
        "vllm serve a/b -tp 2 -dp 8 -dpl 4 -dpa <head> -dpp $PORT",
        "vllm serve a/b -dp 16 -dpl 8 --data-parallel-hybrid-lb --data-parallel-backend ray",
        "vllm serve a/b -dp 16 -dpl 8 -n 2",
        "vllm serve a/b -dp 16 -dpl 8 -dpr 8 --headless\nvllm serve a/b -dp 16 -dpl 8",
        "sglang serve a/b --tp 16 --nnodes 2 --node-rank $RANK --dist-init-addr $HEAD:5000",
        "sglang serve a/b --tp 16 --nnodes 2 --node-rank 1"}) {
    const Imported imported = import_layout(text, {});
    const api::Topology topology = api::resolve(imported.manifest).baseline().workers.topology();
    EXPECT_EQ(std::tuple(topology.replicas, topology.pods_per_replica, topology.gpus_per_pod),
              std::tuple(1, 2, 8))
        << text;
    EXPECT_FALSE(imported.manifest["spec"]["engine"].contains("args")) << text;
  }
}

TEST(ImportShapes, TakesTheLeadersFlagsIfTheFollowersAgree) {
  const std::string node = "vllm serve a/b -tp 16 --nnodes 2 --node-rank ";
  const std::string leader = node + "0 --tool-call-parser x --api-key sesame\n";
  const Json spec = spec_from(node + "1 --headless\n" + leader);
  EXPECT_EQ(spec["engine"]["args"], yaml("[--tool-call-parser, x]"));
  EXPECT_TRUE(spec.contains("gateway"));

  EXPECT_THAT(refusal_of(leader + node + "1 --seed 1"), HasSubstr("differ in --seed"));
  EXPECT_THAT(refusal_of(leader + node + "1 --max-num-seqs 4"), HasSubstr("maxRunningRequests"));
  EXPECT_THAT(refusal_of(leader + "A=1 " + node + "1"), HasSubstr("differ in A"));
  EXPECT_THAT(refusal_of(leader + leader), HasSubstr("several engines"));
  EXPECT_THAT(refusal_of(node + "1 --headless"), HasSubstr("the command of node 0"));
}

TEST(ImportShapes, WarnsOfAPodThatNoUsualNodeHolds) {
  EXPECT_THAT(notes_on("vllm serve a/b -tp 16"), HasSubstr("one Pod of 16 GPUs"));
  EXPECT_THAT(notes_on("vllm serve a/b -tp 8"), Not(HasSubstr("one Pod")));
  EXPECT_THAT(notes_on("vllm serve a/b -tp 16 -n 2"), Not(HasSubstr("one Pod")));
}

TEST(ImportShapes, AsksForTheHardwareThatTheCommandIsFor) {
  const std::pair<const char*, const char*> cases[] = {
      {"docker run vllm/vllm-openai-rocm:v1 a/b", "amd.com/gpu"},
      {"docker run lmsysorg/sglang:v1-rocm720-mi30x sglang serve a/b", "amd.com/gpu"},
      {"docker run --device /dev/kfd mine vllm serve a/b", "amd.com/gpu"},
      {"HIP_VISIBLE_DEVICES=4,5 vllm serve a/b", "amd.com/gpu"},
      {"docker run vllm/vllm-openai-cpu:latest-x86_64 a/b", "none"},
      {"docker run ghcr.io/ggml-org/llama.cpp:server -m /m.gguf", "none"},
      {"docker run vllm/vllm-tpu a/b", "google.com/tpu"},
      {"docker run -e VLLM_ROCM_USE_AITER=1 vllm/vllm-openai:v1 a/b", ""},
      {"docker run output/scanner:1 vllm serve a/b", ""}};
  for (const auto& [text, resource] : cases) {
    EXPECT_EQ(dig_string(spec_from(text), {"gpus", "resourceName"}), resource) << text;
  }
  EXPECT_EQ(spec_from("HIP_VISIBLE_DEVICES=4,5 vllm serve a/b")["engine"],
            yaml("{type: vLLM, image: 'vllm/vllm-openai-rocm:v0.33.0'}"));
  EXPECT_THAT(refusal_of("sglang serve a/b --device cpu"), HasSubstr("add --image"));
  EXPECT_EQ(spec_from("sglang serve a/b --device cpu", {.image = "i:1"})["gpus"]["resourceName"],
            "none");
}

TEST(ImportShapes, DropsWhatNamesTheUsersOwnMachine) {
  const char* text = "NCCL_SOCKET_IFNAME=bond0 sglang serve a/b --base-gpu-id 4 --gpu-id-step 2";
  EXPECT_EQ(spec_from(text, {.image = "i:1"})["engine"], yaml("{type: SGLang, image: 'i:1'}"));
  EXPECT_THAT(notes_on(text), AllOf(HasSubstr("--base-gpu-id"), HasSubstr("NCCL_SOCKET_IFNAME")));
}

// Each also holds the baseline's GPUs, and has the shape that its name says.
std::string proposed_for(std::string_view text) {
  const api::Resolved layout = api::resolve(import_layout(text, {.sweep = true}).manifest);
  std::vector<std::string> names;
  for (const api::Variant& variant : std::span(layout.variants).subspan(1)) {
    names.push_back(variant.name);
    EXPECT_EQ(variant.workers.gpu_total(), layout.baseline().workers.gpu_total()) << variant.name;
    EXPECT_EQ(data_parallel_ranks(variant.workers) > 1,
              variant.name.find("-dp") != std::string::npos)
        << variant.name;
  }
  return joined(names);
}

TEST(ImportShapes, SweepsOnlyShapesThatCanStart) {
  const std::pair<const char*, const char*> cases[] = {
      {"vllm serve org/dense -tp 8", "tp4 tp2 tp1"},
      {"vllm serve org/DeepSeek-R1-Distill-32B -tp 2", "tp1"},
      {"vllm serve org/Big-30B-A3B -tp 2", "tp1 tp1-dp2"},
      {"vllm serve a/b -tp 4 -ep", "tp2 tp1 tp2-dp2 tp1-dp4"},
      {"vllm serve a/b -tp 4 -ep -dcp 2", "tp2 tp2-dp2"},
      {"vllm serve a/b -tp 2 -ep --enable-eplb", "tp1-dp2"},
      {"vllm serve a/b -tp 2 -pp 2", "tp4 tp2 tp1"},
      {"vllm serve a/b -tp 8 -n 2", "tp4 tp2 tp1"},
      {"sglang serve a/b --tp 8 --dp 8 --enable-dp-attention", "tp8 tp4 tp2 tp1 tp4-dp2 tp2-dp4"},
      {"sglang serve a/b --tp 8 --dp 8 --enable-dp-attention --enable-two-batch-overlap",
       "tp4-dp2 tp2-dp4"},
      {"sglang serve a/b --tp 4 --attn-dp-size 4 --enable-tp-lm-head-all-to-all", ""},
      {"sglang serve a/b --tp 8 --ep 8 --shared-experts-tp-size 4", "tp4 tp4-dp2"},
      {"sglang serve a/b --tp 4 --ep 4 --attn-cp-size 2 --enable-prefill-cp", "tp2 tp2-dp2"},
      {"sglang serve a/b --tp 4 --ep 4 --speculative-algorithm NGRAM", "tp2 tp1"},
      {"sglang serve a/b --tp 16 --attn-dp-size 16 --nnodes 2",
       "tp8 tp4 tp2 tp1 tp16 tp8-dp2 tp4-dp4 tp2-dp8"}};
  for (const auto& [text, names] : cases) EXPECT_EQ(proposed_for(text), names) << text;
  EXPECT_THAT(notes_on("sglang serve a/b --tp 2 --ep 2 --speculative-algo NGRAM", {.sweep = true}),
              HasSubstr("leaves out tp1-dp2: SGLang would not start"));
}

}  // namespace
}  // namespace relayout::importer
