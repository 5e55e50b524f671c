#include "forecast/forecast.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "cli/forecast_text.h"
#include "tests/api/layouts.h"

namespace relayout::forecast {
namespace {

// Nothing to warn about, until `patch` spoils it.
api::Resolved sound_layout(std::string_view patch = "{}") {
  Json object = api::testing::layout_with(R"(
model: {source: /model}
engine: {image: "engine@sha256:1"}
podTemplate: {spec: {priorityClassName: high}}
sweep:
  vary: {tensorParallel: [4, 2]}
  suites: [{name: chat, chat: {users: [8], warmup: 1m, window: 9m, maxOutputTokens: 1}}]
  promotion: Automatic)");
  object["spec"].merge_patch(api::testing::yaml(patch));
  return api::resolve(object);
}

// "Measure tp4 !tp4" is a step that begins with an outage.
std::vector<std::string> steps_of(std::string_view patch) {
  std::vector<std::string> lines;
  for (const PlannedStep& step : forecast(sound_layout(patch), {}).steps) {
    lines.push_back(fmt::format("{} {}{}{}", name_of(step.action), step.layout.value_or("?"),
                                step.outage_for.empty() ? "" : " !",
                                fmt::join(step.outage_for, ",")));
  }
  return lines;
}

TEST(Forecast, HidesASecretThatTheSpecRepeatsUnderAPlainName) {
  const api::Resolved layout = sound_layout(R"(
engine: {env: [{name: AWS_SECRET_ACCESS_KEY, value: made-up-one}]}
sweep:
  vary: null
  candidates:
    - {name: a, engine: {extraArgs: [--served-x, made-up-one, --served-y, made-up-two]}}
    - {name: b, engine: {env: [{name: HF_TOKEN, value: made-up-two}]}})");
  const Forecast plan = forecast(layout, {});
  EXPECT_EQ(plan.candidates.at(1).differences.at(0).to,
            "--served-x [redacted] --served-y [redacted]");
  EXPECT_THAT(dump(plan.spec), testing::Not(testing::HasSubstr("made-up")));
  EXPECT_THAT(api::differences(layout.baseline().workers, layout.variants[1].workers).at(0).to,
              testing::HasSubstr("--served-x [redacted]"));
}

TEST(Forecast, ListsTheStepsAndTheirOutages) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"sweep: {soak: 1h}",
       {"Measure baseline", "Measure tp4 !tp4", "Measure tp2", "Promote ? !baseline", "Soak ?"}},
      {"sweep: {promotion: Manual}",
       {"Measure baseline", "Measure tp4 !tp4", "Measure tp2", "Restore baseline !baseline",
        "Promote ? !tp4,tp2"}},
      {"{layout: {replicas: 2, tensorParallel: 4}, sweep: {passes: 2, promotion: Never}}",
       {"Measure baseline", "Measure tp2", "Measure tp2", "Measure baseline"}},
      {"{layout: {replicas: 2, tensorParallel: 4}, rollout: {strategy: Recreate}}",
       {"Measure baseline", "Measure tp2 !tp2", "Promote ? !baseline"}},
      {"sweep: {vary: null, passes: 2, soak: 1h}",
       {"Measure baseline", "Measure baseline !baseline"}},
      {"sweep: null", {}}};
  for (const auto& [patch, wanted] : cases) EXPECT_EQ(steps_of(patch), wanted) << patch;
}

TEST(Forecast, AddsUpLaunchesAndWindows) {
  // Three layouts of 30 minutes, and four launches of 7.5.
  const Forecast plan = forecast(sound_layout(), std::chrono::seconds{450});
  EXPECT_NEAR(to_seconds(plan.expected), 2 * 3600, 5);
  EXPECT_NEAR(plan.gpu_hours, 16, 0.02);
  EXPECT_THAT(cli::render_forecast(plan), ::testing::HasSubstr("about 2h, or 16.0 GPU-hours"));
  EXPECT_THAT(cli::render_forecast(plan), ::testing::HasSubstr("parallelism: 1×TP8 → 4×TP2"));
}

TEST(Forecast, WarnsOfTheLimitOnlyForHoursThatCountAgainstIt) {
  // Measuring takes 15 GPU-hours, each later launch 1, and the soak 8.
  const std::pair<const char*, bool> cases[] = {
      {"sweep: {maxGpuHours: 14.5}", true},
      {"sweep: {maxGpuHours: 15.5}", false},
      {"sweep: {maxGpuHours: 15.5, promotion: Manual}", false},
      {"sweep: {maxGpuHours: 23.5, soak: 1h}", true},
      {"sweep: {maxGpuHours: 24.5, soak: 1h, promotion: Manual}", false}};
  for (const auto& [patch, is_over] : cases) {
    const Forecast plan = forecast(sound_layout(patch), std::chrono::seconds{450});
    EXPECT_EQ(std::ranges::count(plan.warnings, "OverGpuHours", &PlanWarning::reason),
              is_over ? 1 : 0)
        << patch;
  }
}

TEST(Forecast, PricesTheSweepOnlyWithAPrice) {
  const auto priced = [](std::string_view patch) {
    return forecast(sound_layout(patch), std::chrono::seconds{450});
  };
  const Forecast plan = priced("gpus: {pricePerHour: 2.5}");
  EXPECT_NEAR(Json(plan).at("cost").get<double>(), 40, 0.05);
  EXPECT_THAT(cli::render_forecast(plan),
              ::testing::ContainsRegex("costs about 40\\.0., at 2\\.5 for a GPU-hour"));
  EXPECT_EQ(priced("gpus: {pricePerHour: 2.5, resourceName: none}").cost, plan.cost);
  EXPECT_FALSE(Json(priced("{}")).contains("cost"));
  EXPECT_THAT(cli::render_forecast(priced("{}")), ::testing::Not(::testing::HasSubstr("costs")));
}

std::string warnings_text(const api::Resolved& layout,
                          const std::optional<std::vector<Json>>& nodes = std::nullopt) {
  std::string text;
  for (const PlanWarning& warning : plan_warnings(layout, nodes)) {
    text += fmt::format("{}: {}\n", warning.reason, warning.message);
  }
  return text;
}

TEST(Forecast, WarnsOfEachWeaknessAlone) {
  EXPECT_EQ(warnings_text(sound_layout()), "");
  EXPECT_EQ(warnings_text(sound_layout("sweep: {vary: {maxRunningRequests: [4]}}")), "");
  const std::pair<const char*, const char*> cases[] = {
      {"sweep: {candidates: [{name: c, layout: {tensorParallel: 4, maxRunningRequests: 4}}]}",
       "Confounded: c: parallelism and maxRunningRequests change together"},
      {"sweep: {candidates: [{name: c, engine: {image: 'engine:2'}}]}",
       "UnpinnedImage: c: the image engine:2"},
      {"model: {source: hf://a/b, revision: main, cache: {claimName: c}}",
       "UnpinnedRevision: hf://a/b"},
      {"model: {source: hf://a/b, revision: dba1be0a40aa45a94ad051997016db3960a90277}",
       "NoWeightCache: every worker"},
      {"sweep: {suites: [{name: s, rounds: 2, chat: {users: [1]}}]}",
       "TooFewRounds: the suite s has 2 rounds"},
      {"sweep: {gates: {maxTtftP95: 1s, maxTpotP95: 50ms}, suites: [{name: s, capacity: {limits: "
       "{maxTtftP95: 2s, maxTpotP95: 50ms}}}]}",
       "GateBelowLimit: the suite s may load a layout past gates.maxTtftP95"},
      {"layout: {contextLength: 4096}",
       "PromptTooLong: requests of the suite chat reach 4,198 tokens"},
      {"{layout: {contextLength: 2048}, sweep: {suites: [{name: s, matrix: {cases: "
       "[{inputTokens: 2040, outputTokens: 8, concurrency: 1, requests: 1}]}}]}}",
       "PromptTooLong: requests of the suite s reach 2,048 tokens, and the engine takes 2,046"},
      {"{layout: {contextLength: 2048}, sweep: {suites: [{name: s, matrix: {cases: "
       "[{inputTokens: 2042, outputTokens: 1, concurrency: 1, requests: 1}]}}]}}",
       "PromptTooLong: prompts of the suite s reach 2,042 tokens, and the engine takes 2,041"},
      {"{layout: {maxTotalTokens: 600}, sweep: {suites: [{name: s, matrix: {cases: "
       "[{inputTokens: 700, outputTokens: 8, concurrency: 1, requests: 1}]}}]}}",
       "PromptTooLong: requests of the suite s reach 708 tokens, and the engine takes 598, so some "
       "would fail; shorten them, or raise maxTotalTokens"},
      {"{layout: {contextLength: 2048}, sweep: {suites: [{name: s, prefixCache: "
       "{documents: [{tokens: 2000}], outputTokens: 8}}]}}",
       "PromptTooLong: requests of the suite s reach 2,104 tokens"},
      {"{layout: {hierarchicalCache: true}, gpus: {resourcesPerGpu: {memory: 512Gi}},"
       " sweep: null}",
       "HostCacheAssumed: the host cache gets --hicache-ratio 1.59 to fit the memory limit"},
      {"podTemplate: null", "NoPriorityClass"},
      {"sweep: {gates: {minGpuMemoryHeadroom: 1Gi}}", "NoTelemetry"},
      {"sweep: {candidates: [{name: c, model: {servedName: other}}]}",
       "SuspectOverride: c: model.servedName"},
      {"sweep: {candidates: [{name: c, engine: {type: vLLM}}]}", "SuspectOverride: c: engine.type"},
      {"gpus: {resourcesPerGpu: {memory: 1Ti}}",
       "NodeTooSmall: gpus.resourcesPerGpu is multiplied by a worker's GPUs, so one of 8 GPUs "
       "needs 8,192"}};
  for (const auto& [patch, wanted] : cases) {
    const std::string text = warnings_text(sound_layout(patch));
    EXPECT_THAT(text, ::testing::StartsWith(wanted));
    EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
  }
}

TEST(Forecast, SaysWhichSecretsDifferButNotWhatTheyAre) {
  const Forecast plan = forecast(sound_layout(R"(
sweep:
  vary: null
  candidates:
    - name: other
      engine:
        extraArgs: [--admin-api-key, made-up-one]
        env: [{name: AWS_SECRET_ACCESS_KEY, value: made-up-two}, {name: NCCL_ALGO, value: Ring},
              {name: HF_ENDPOINT, value: "https://me:made-up-three@hub.example"}])"),
                                 {});
  const std::string text = cli::render_forecast(plan, {.width = 200});
  for (const char* shown :
       {"--admin-api-key [redacted]", "AWS_SECRET_ACCESS_KEY: unset → [redacted]",
        "NCCL_ALGO: unset → Ring", "https://[redacted]@hub.example"}) {
    EXPECT_THAT(text, ::testing::HasSubstr(shown));
  }
  EXPECT_THAT(text + dump(plan), ::testing::Not(::testing::HasSubstr("made-up")));
}

TEST(Forecast, HoldsWorkersAgainstTheClustersNodes) {
  const std::vector<Json> nodes = api::testing::yaml(R"(
- {metadata: {name: plain}, status: {allocatable: {cpu: "256", memory: 2Ti}}}
- {metadata: {name: a}, status: {allocatable: {cpu: "48", memory: 1Ti, nvidia.com/gpu: "8"}}}
- {metadata: {name: b}, status: {allocatable: {cpu: "48", memory: 1Ti, nvidia.com/gpu: "8"}}})");
  EXPECT_EQ(warnings_text(sound_layout("gpus: {resourcesPerGpu: {cpu: 12}}"), nodes),
            "NodeTooSmall: baseline: the nodes hold 0 of 1 worker: each needs 96 cpu and 8 "
            "nvidia.com/gpu, and a has 48 cpu and 8 nvidia.com/gpu\n");
  EXPECT_THAT(warnings_text(sound_layout("podTemplate: {spec: {nodeSelector: {a: b}}}"), nodes),
              ::testing::HasSubstr("no schedulable node matches"));
}

TEST(Forecast, WarnsOfAPodThatFewNodesHold) {
  using ::testing::HasSubstr;
  using ::testing::Not;
  const auto wide = [](const char* gpus) {
    return sound_layout(
        fmt::format("{{layout: {{tensorParallel: 16}}, sweep: null, gpus: {}}}", gpus));
  };
  const auto nodes_of = [](int count, int gpus) {
    Json node;
    node["metadata"]["name"] = "a";
    node["status"]["allocatable"] = {{"cpu", "999"}, {"nvidia.com/gpu", std::to_string(gpus)}};
    return std::vector<Json>(count, node);
  };
  EXPECT_THAT(
      warnings_text(wide("{}")),
      HasSubstr(
          "a worker is one Pod of 16 GPUs, and few nodes have more than 8; set gpus.perNode"));
  EXPECT_THAT(warnings_text(wide("{}"), nodes_of(1, 16)), Not(HasSubstr("PodTooWide")));
  EXPECT_THAT(warnings_text(wide("{perNode: 16}")), Not(HasSubstr("PodTooWide")));
  EXPECT_THAT(warnings_text(wide("{perNode: 8}"), nodes_of(2, 8)), Not(HasSubstr("NodeTooSmall")));
  EXPECT_THAT(warnings_text(wide("{perNode: 8}"), nodes_of(1, 16)),
              HasSubstr("the nodes hold 0 of 1 worker: each needs 2 nodes with"));
}

api::WorkerSpec shaped(int replicas, int width) {
  return {.layout = {.replicas = replicas, .tensor_parallel = width}};
}

TEST(Forecast, ForeseesOutages) {
  EXPECT_FALSE(interrupts_service(shaped(4, 2), shaped(2, 4), 8, false));
  EXPECT_FALSE(interrupts_service(shaped(2, 4), shaped(2, 4), 8, false, true));
  EXPECT_FALSE(interrupts_service(shaped(1, 8), shaped(2, 4), 12, false));
  EXPECT_TRUE(interrupts_service(shaped(1, 8), shaped(2, 4), 8, false));
  EXPECT_TRUE(interrupts_service(shaped(2, 4), shaped(1, 8), 8, false));
  EXPECT_TRUE(interrupts_service(shaped(4, 2), shaped(2, 4), 8, true));
}

// As the operator leaves it while `serving` serves.
planner::Record record_after(const api::Resolved& layout, bool ended, const char* serving) {
  const api::Variant& variant = *layout.find_variant(serving);
  planner::Record record{.spec = layout.raw_spec};
  record.last_ready = {serving, variant.workers};
  record.sweep_fingerprint = api::sweep_fingerprint(layout.raw_spec);
  record.sweeps = {{.workers_hash = sweep::workers_hash(layout)}};
  record.sweep()->state = sweep::Running{};
  if (ended) {
    record.sweep()->state = sweep::Ended{};
    record.promotion = {serving, variant.overrides,
                        api::overridden_fields(layout.raw_spec, variant.overrides),
                        record.sweep_fingerprint};
    record.promotion->measured_replicas = layout.spec.layout.replicas;
  }
  return record;
}

TEST(Forecast, SaysWhatApplyingWouldChange) {
  const auto promoted = record_after(sound_layout(), /*ended=*/true, "tp2");
  const auto running = record_after(sound_layout(), /*ended=*/false, "baseline");
  planner::Record on_trial = running;
  on_trial.sweep()->steps.push_back({{1, "tp4", "chat"}});
  const struct {
    std::optional<planner::Record> record;
    const char* patch;
    bool starts_sweep;
    const char* wanted;
  } cases[] = {
      {std::nullopt, "{}", true, "Nothing serves under this name yet; it starts 1 worker. A sweep"},
      {promoted, "{}", false, "No worker restarts. No sweep starts."},
      {promoted, "gpus: {pricePerHour: 3}", false, "No worker restarts. No sweep starts."},
      {promoted, "gateway: {replicas: 3}", false, "No worker restarts. No sweep starts."},
      {promoted, "sweep: {gates: {maxRestarts: 1}}", false,
       "No worker restarts. No sweep starts. What has been measured is judged again."},
      {promoted, "gateway: {sessionHeaders: [X-A]}", false,
       "No worker restarts. The gateway's Pods are replaced."},
      {promoted, "engine: {image: new}", false,
       "It stops 4 workers and starts 4 workers, without an outage. No sweep starts, and the last "
       "one's results become outdated"},
      {promoted, "sweep: null", false,
       "It stops 4 workers and starts 1 worker, and for a time none serves."},
      {promoted, "{sweep: null, layout: {replicas: 4, tensorParallel: 2}}", false,
       "No worker restarts."},
      {promoted, "layout: {replicas: 2}", false,
       "It starts 4 workers, without an outage. No sweep starts."},
      {promoted, "layout: {replicas: 2, tensorParallel: 4}", false,
       "The layout stalls, and its workers stay: tp2 is"},
      {running, "sweep: {promotion: Never}", false,
       "No worker restarts, other than for the sweep. The running sweep goes on."},
      {running, "sweep: {vary: {tensorParallel: [4]}}", true,
       "No worker restarts. The running sweep starts again"},
      {on_trial, "sweep: null", false,
       "It stops 2 workers and starts 1 worker, and for a time none serves. The running sweep is"},
      {running, "sweep: {suspend: true}", false, "No worker restarts. The sweep is suspended."}};
  for (const auto& each : cases) {
    const Impact impact = impact_of(sound_layout(each.patch), each.record);
    EXPECT_THAT(fmt::format("{}", fmt::join(impact.summary, " ")),
                ::testing::StartsWith(each.wanted));
    EXPECT_EQ(impact.starts_sweep, each.starts_sweep) << each.patch;
  }
}

}  // namespace
}  // namespace relayout::forecast
