#include "cli/sweep_study.h"

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "report/compose.h"
#include "results/bench_request.h"
#include "tests/api/layouts.h"
#include "tests/results/rounds.h"

namespace relayout::cli {
namespace {

// A record and a result with their secrets in the open.
class StoredSweep : public ::testing::Test {
 protected:
  void SetUp() override {
    record.sweep_fingerprint = "f";
    record.sweeps.push_back(
        {.number = 1,
         .spec = api::resolve(layout).raw_spec,
         .state = sweep::Ended{.verdict = sweep::Verdict::kBaselineRetained},
         .steps = {{{1, "baseline", "chat"}, sweep::StepState::kDone, sweep::Attempt{"result"}}}});
  }

  report::Study study() const {
    // Not by pack(), which redacts.
    const std::string packed = base64_encode(gzip(dump(results::to_json(result))));
    return study_of_sweep(layout, record, std::nullopt, [&](const std::string&) {
      return Json{{"binaryData", {{results::kResultKey, packed}}}};
    });
  }

  const Json layout = api::testing::layout_with(
      "{engine: {env: [{name: S3_SECRET, value: made-up-bare}]}, sweep: {}}");
  planner::Record record;
  results::Run result = fixtures::run_at({1642});
};

TEST_F(StoredSweep, TheNewestThatHasResultsIsReported) {
  sweep::Sweep empty{.number = 7, .spec = record.sweeps[0].spec, .started = Time{}};
  empty.steps.push_back({{1, "baseline", "chat"}});
  record.sweeps.push_back(empty);
  EXPECT_EQ(study().sweep, 1);
  EXPECT_THAT(study().warnings,
              ::testing::Contains(::testing::HasSubstr("Sweep 7 has no results")));

  record.sweeps.erase(record.sweeps.begin());
  EXPECT_EQ(study().sweep, 7);
}

TEST_F(StoredSweep, ALostOrDamagedResultBecomesAWarning) {
  const auto text_with = [&](const std::optional<Json>& config_map) {
    const auto read = [&](const std::string&) { return config_map; };
    return render_text(compose(study_of_sweep(layout, record, std::nullopt, read)), {}, false);
  };
  EXPECT_THAT(text_with(std::nullopt), ::testing::HasSubstr("is gone"));
  EXPECT_THAT(text_with(Json{{"binaryData", {{results::kResultKey, "AAAA"}}}}),
              ::testing::HasSubstr("is damaged"));
  for (const char* part : {"Sweep 1", "The baseline stays", "1,642"}) {
    EXPECT_THAT(render_text(compose(study()), {}, false), ::testing::HasSubstr(part));
  }
}

TEST_F(StoredSweep, ThePriceIsTodays) {
  record.sweeps[0].spec["gpus"]["pricePerHour"] = 2;
  EXPECT_EQ(study().price_per_hour, std::nullopt);
  Json priced = layout;
  priced["spec"]["gpus"]["pricePerHour"] = 3;
  const auto read = [](const std::string&) { return std::optional<Json>(); };
  EXPECT_EQ(study_of_sweep(priced, record, std::nullopt, read).price_per_hour, 3);
}

TEST_F(StoredSweep, OneThatIsNotKeptIsRefused) {
  EXPECT_THROW(study_of_sweep(layout, record, 2, {}), BadInput);
  EXPECT_THROW(study_of_sweep(layout, {}, std::nullopt, {}), Error);
}

TEST_F(StoredSweep, NoSecretInItIsReported) {
  sweep::Sweep& sweep = record.sweeps[0];
  sweep.ended()->message = "It exited: made-up-bare has expired.";
  sweep.decision = decision::Decision{
      .message = sweep.ended()->message,
      .warnings = {"https://me:made-up-url@prometheus did not answer."},
      .layouts = {{.name = "baseline", .message = sweep.ended()->message}},
      .effects = {{"engine.env.AWS_SECRET_ACCESS_KEY", "unset", "made-up-variable"},
                  {"engine.args", "unset", "--admin-api-key made-up-flag"},
                  {"engine.env.NCCL_ALGO", "unset", "Ring"}}};
  result.provenance.command_line = {"sglang", "--admin-api-key", "made-up-word"};
  result.cases[0].rounds[0].evidence.push_back(
      {.reason = "httpStatus", .response = "made-up-bare is unknown"});

  const std::string shown = dump(to_json(study())) + render::render_markdown(compose(study()));
  EXPECT_THAT(shown, ::testing::Not(::testing::HasSubstr("made-up")));
  for (const char* kept : {"Ring", "[redacted] has expired", "[redacted] is unknown"}) {
    EXPECT_THAT(shown, ::testing::HasSubstr(kept));
  }
}

}  // namespace
}  // namespace relayout::cli
