#include <gmock/gmock.h>

#include "base/text.h"
#include "report/compose.h"
#include "report/cost.h"
#include "tests/results/searches.h"

namespace relayout::report {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Three layouts of eight GPUs, at 1,000, 1,500 and 2,000 tok/s.
class Summary : public ::testing::Test {
 protected:
  Summary() {
    for (const auto& [name, rate] :
         {std::pair{"baseline", 1000.0}, {"tp4", 1500.0}, {"tp2-dspark", 2000.0}}) {
      decision::Trial& trial = trials.emplace_back();
      trial.variant.name = name;
      trial.variant.workers.layout.tensor_parallel = 8;
      trial.measurements = {{1, "chat", fixtures::run_at({rate, rate, rate})}};
      for (results::Round& round : rounds(trials.size() - 1)) round.ttft_ms->p95 = 900;
    }
  }

  results::Run& run(size_t layout) { return trials[layout].measurements[0].run; }
  std::vector<results::Round>& rounds(size_t layout) { return run(layout).cases[0].rounds; }

  Study study(std::string verdict = "CandidatePromoted") const {
    Study made{.verdict = std::move(verdict),
               .decision = decision::decide(sweep, trials),
               .metric = sweep.objective.metric,
               .price_per_hour = price};
    made.message = made.decision->message;
    for (const decision::Trial& trial : trials) {
      Subject subject{.name = trial.variant.name, .gpus = trial.variant.workers.gpu_total()};
      for (const auto& measurement : trial.measurements) subject.runs.push_back(measurement.run);
      made.subjects.push_back(std::move(subject));
    }
    return made;
  }

  // With users and fidelity too.
  Study full_study() const {
    Study made = study();
    auto& layouts = made.decision->layouts;
    layouts[0].users_within_limits = 40;
    layouts[2].users_within_limits = 128;
    layouts[2].users_at_least = true;
    layouts[1].fidelity = {.verdict = decision::Sameness::kDiverged};
    layouts[2].fidelity = {.verdict = decision::Sameness::kSame};
    return made;
  }

  // The header, and then each row.
  static std::vector<std::string> table_of(const Study& of) {
    const auto table = std::get<render::Grid>(compose(of).summary.blocks.at(0)).table;
    std::vector<std::string> lines(1);
    for (const render::Column& column : table.columns) lines.back() += column.title + "|";
    for (const auto& row : table.rows) {
      lines.emplace_back();
      for (const render::Cell& cell : row) lines.back() += cell.text + "|";
    }
    return lines;
  }

  static std::string brief_text(const Study& of, size_t width = 100) {
    return render_text(abridged(compose(of)), {.width = width}, false);
  }

  api::SweepSpec sweep{.suites = {{.name = "chat", .rounds = 3, .settings = api::ChatSuite{}}},
                       .objective = {.suite = "chat"}};
  std::vector<decision::Trial> trials;
  std::optional<double> price = 4.5;
};

TEST_F(Summary, HasARowForEachLayoutAndEveryAnswer) {
  EXPECT_THAT(table_of(full_study()),
              ElementsAre("Layout|Shape|Tok/s|Change|Answer p95|Users|Cost|Fidelity|Gates|Result|",
                          "baseline|1×TP8|1,000||1.00 s|40|10.00||passed|baseline|",
                          "tp4|1×TP8|1,500|+50.0%|1.00 s|–|6.67|diverged|passed|better|",
                          "tp2-dspark|1×TP8|2,000|+100%|1.00 s|≥128|5.00|same|passed|winner|"));
}

TEST_F(Summary, HasNoColumnForWhatWasNotMeasured) {
  price.reset();
  EXPECT_EQ(table_of(study())[0], "Layout|Shape|Tok/s|Change|Answer p95|Gates|Result|");
  EXPECT_EQ(compose(study()).consequence, "");
  EXPECT_FALSE(to_json(study()).contains("pricePerHour"));
}

TEST_F(Summary, PutsTheChangeBesideTheObjective) {
  sweep.objective.metric = api::Metric::kTtftP95;
  for (results::Round& round : rounds(1)) round.ttft_ms->p95 = 500;
  EXPECT_THAT(table_of(study())[0], HasSubstr("|Tok/s|TTFT p95|Change|"));
  sweep.objective.metric = api::Metric::kOutputThroughputPerGpu;
  EXPECT_THAT(table_of(study())[0], HasSubstr("|Tok/s|Answer p95|Objective|Change|"));
}

TEST_F(Summary, ShowsSeveralCasesSideBySide) {
  EXPECT_THAT(render_markdown(compose(study())), Not(HasSubstr("Case by case")));
  trials.resize(2);
  run(0).cases.push_back(fixtures::case_at({100, 100, 100}, "users=1"));
  run(1).cases.push_back(fixtures::case_at({101, 101, 101}, "users=1"));
  fixtures::spoil(rounds(1)[0], 1);
  EXPECT_THAT(
      render_markdown(compose(study())),
      HasSubstr("| users=32 | 1,000 tok/s | 1,500 tok/s | withheld | 3,000/3,000, 2,999/3,000 |\n"
                "| users=1 | 100.0 tok/s | 101.0 tok/s | +1.0% | 3,000/3,000, 3,000/3,000 |\n"));
}

TEST_F(Summary, StaysOneTableInANarrowerTerminal) {
  for (const size_t width : {100, 80}) {
    const std::string text = brief_text(full_study(), width);
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    const auto is_rule = [](std::string_view line) { return line.starts_with("─"); };
    EXPECT_EQ(std::ranges::count_if(lines, is_rule), 1) << text;
    EXPECT_EQ(text.find("Shape") != text.npos, width == 100) << text;
    EXPECT_TRUE(lines.back().starts_with("tp2-dspark") && lines.back().ends_with("winner")) << text;
  }
}

TEST_F(Summary, ComesBeforeTheCaveatsAndSaysSimulated) {
  run(0).simulated = true;
  run(0).warnings = {"A warm-up was short."};
  const render::Document document = compose(study());
  for (const std::string& text :
       {render_text(document, {}, false), render_markdown(document), render_html(document)}) {
    EXPECT_LT(text.find("is promoted"), text.find("Simulated. Ranked"));
    EXPECT_LT(text.find("Simulated. Ranked"), text.find("Gates"));
    EXPECT_LT(text.find("Gates"), text.find("warm-up was short"));
    EXPECT_THAT(text, HasSubstr("warm-up was short"));
  }
}

TEST_F(Summary, ItsShortestFormHidesNoFailure) {
  sweep.gates.max_ttft_p95 = sweep.gates.max_answer_start_p95 = std::chrono::seconds(2);
  for (results::Round& round : rounds(1)) round.ttft_ms->p95 = round.answer_start_ms->p95 = 3000;
  fixtures::spoil(rounds(0)[0], 1);
  run(2).warnings = {"A warm-up was short."};
  EXPECT_THAT(table_of(study())[2], HasSubstr("|failed|gate failed|"));
  EXPECT_THAT(brief_text(study()),
              AllOf(HasSubstr("maxTtftP95"), HasSubstr("maxAnswerStartP95"),
                    HasSubstr("99.96% on baseline"), HasSubstr("warm-up was short"),
                    HasSubstr("lack of data: maxEccErrors")));
}

TEST_F(Summary, AFailedSoakIsNoWin) {
  EXPECT_THAT(table_of(study("SoakFailed"))[3], ::testing::EndsWith("|soak failed|"));
}

TEST_F(Summary, NorIsAWinnerThatNeverServed) {
  for (const char* verdict : {"Inconclusive", "Aborted"}) {
    EXPECT_THAT(table_of(study(verdict))[3], ::testing::EndsWith("|won, not promoted|"));
  }
}

TEST_F(Summary, OutlivesItsResults) {
  for (const size_t i : {0, 1, 2}) run(i).cases.push_back(fixtures::case_at({9, 9, 9}, "users=1"));
  run(0).simulated = true;
  Study without = study();
  without.subjects[0].runs.clear();
  EXPECT_THAT(
      render_markdown(compose(without)),
      AllOf(HasSubstr("| users=1 | 9.00 tok/s | withheld |"), HasSubstr("Simulated. Ranked")));
}

TEST_F(Summary, HasTheWorstLatencyWhereTheMeanWasStored) {
  run(0).cases.push_back(fixtures::case_at({9, 9, 9}, "users=1"));
  for (results::Round& round : rounds(0)) round.ttft_ms->p95 = 8000;
  Json saved = to_json(study());
  saved["decision"]["layouts"][0].at("ttftP95Ms") = 2000;
  EXPECT_EQ(parse_study(saved).decision->layouts[0].ttft_p95_ms, 8000);
}

TEST_F(Summary, SaysWhoseUsersAndWithinWhat) {
  sweep.suites.push_back({.name = "users", .rounds = 3, .settings = fixtures::capacity_suite()});
  for (const size_t i : {0, 1, 2}) {
    const auto server = fixtures::server_of(i == 1 ? 0.5 : 40);
    trials[i].measurements.push_back({1, "users", fixtures::capacity_run(server)});
  }
  EXPECT_THAT(compose(study()).summary.lead,
              HasSubstr("in suite users with p95 TTFT ≤ 1.00 s. Cost"));
  sweep.objective = {"users", api::Metric::kUsersWithinLimits};
  EXPECT_THAT(compose(study()).summary.lead, HasSubstr("other figures are at that many users"));
  EXPECT_FALSE(token_cost(study(), "tp4"));
}

TEST_F(Summary, AWinOverAFailedBaselineSavesNothing) {
  sweep.gates.max_ttft_p95 = std::chrono::seconds(2);
  for (results::Round& round : rounds(0)) round.ttft_ms->p95 = 3000;
  trials.resize(2);
  for (results::Round& round : rounds(1)) round.output_tokens_per_second = 1010;
  EXPECT_THAT(compose(study("AwaitingApproval")).consequence, HasSubstr("No saving is quoted"));
}

TEST_F(Summary, TheOtherTablesAreForAll) {
  const render::Document document = compose(study());
  EXPECT_THAT(render_text(document, {}, false), Not(HasSubstr("TTFT p50")));
  EXPECT_THAT(render_text(document, {}, true),
              AllOf(HasSubstr("TTFT p50"), HasSubstr("95% interval"), HasSubstr("+33.3%")));
}

TEST_F(Summary, SavesWhatTheBaselinesRateCostsLess) {
  // Eight GPUs at 4.5 for 730 hours, and half of that.
  const Saving saving = monthly_saving(study()).value();
  EXPECT_NEAR(saving.baseline_cost, 26'280, 1e-6);
  EXPECT_NEAR(saving.amount, 13'140, 1e-6);
  EXPECT_THAT(compose(study()).consequence, HasSubstr("tp2-dspark saves 13,140 a month"));
  EXPECT_THAT(compose(study("AwaitingApproval")).consequence, HasSubstr("would save 13,140"));
}

TEST_F(Summary, AWinnerThatTakesMoreGpusMayBeALoss) {
  trials[2].variant.workers.layout.replicas = 3;
  EXPECT_NEAR(monthly_saving(study()).value().amount, -13'140, 1e-6);
  EXPECT_THAT(compose(study()).consequence, HasSubstr("tp2-dspark costs 13,140 more a month"));
}

TEST_F(Summary, ALatencyWinnersSavingIsOfItsThroughput) {
  sweep.objective.metric = api::Metric::kTtftP95;
  for (results::Round& round : rounds(1)) round.ttft_ms->p95 = 100;
  EXPECT_THAT(compose(study()).consequence, AllOf(HasSubstr("saves 8,760"), HasSubstr("noise")));
}

TEST_F(Summary, SeveralCasesCostTheirGeometricMean) {
  for (const size_t i : {0, 1, 2}) {
    run(i).cases.push_back(fixtures::case_at({250, 250, 250}, "users=1"));
  }
  EXPECT_NEAR(token_cost(study(), "baseline").value(), 20, 1e-9);
  EXPECT_TRUE(monthly_saving(study()));

  sweep.gates.min_valid_percent = 90;
  fixtures::spoil(run(2).cases[1].rounds[0], 1);
  ASSERT_EQ(study().decision->winner, "tp2-dspark");
  EXPECT_THAT(compose(study()).consequence, HasSubstr("No saving is quoted"));
  EXPECT_FALSE(to_json(study()).contains("monthlySaving"));
}

TEST_F(Summary, NothingIsSavedWithoutAWinnerThatStands) {
  for (const char* verdict : {"SoakFailed", "Aborted", "Measuring"}) {
    EXPECT_EQ(compose(study(verdict)).consequence, "") << verdict;
  }
  trials.resize(1);
  EXPECT_FALSE(monthly_saving(study("PromotionDisabled")));
  EXPECT_TRUE(token_cost(study(), "baseline"));
}

TEST_F(Summary, OtherWorkSavesNothing) {
  trials.resize(2);
  for (results::Round& round : rounds(0)) round.work = fixtures::work_of(64);
  for (results::Round& round : rounds(1)) round.work = fixtures::work_of(8);
  EXPECT_THAT(compose(study("AwaitingApproval")).consequence,
              HasSubstr("No saving is quoted for tp4: it did not do the same work"));
}

TEST_F(Summary, ThePriceIsSavedAndExported) {
  Json saved = to_json(study());
  EXPECT_NEAR(saved["layouts"][2]["costPerMillionTokens"].get<double>(), 5, 1e-9);
  EXPECT_NEAR(saved["monthlySaving"]["amount"].get<double>(), 13'140, 1e-6);
  EXPECT_EQ(render_html(compose(parse_study(saved))), render_html(compose(study())));

  const std::string csv = render_csv(narrowed_to(parse_study(saved), "tp2-dspark"));
  EXPECT_THAT(csv, AllOf(HasSubstr(",pricePerHour,costPerMillionTokens"), HasSubstr(",4.5,5\n")));

  for (const Json& bad : {Json(0), Json(-1), Json(1e10), Json("$4")}) {
    saved["pricePerHour"] = bad;
    EXPECT_THROW(parse_study(saved), BadInput) << bad;
  }
}

}  // namespace
}  // namespace relayout::report
