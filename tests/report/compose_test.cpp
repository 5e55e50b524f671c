#include "report/compose.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "results/storage.h"
#include "tests/decision/published.h"
#include "tests/results/rounds.h"

namespace relayout::report {
namespace {

Study published_study() {
  return study_of_files({{"runs/v0-32.json", fixtures::published_run(0)},
                         {"v0-33.json.gz", fixtures::published_run(1)}});
}

// The text in every place that a user or a server can fill.
Study study_with_text(const std::string& text) {
  results::Run run{
      .stopped_early = text,
      .provenance = {.candidate = text, .shape = text, .model = text, .command_line = {text}},
      .warnings = {text},
      .cases = {fixtures::case_at({1, 2}, text, text)}};
  results::Round& round = run.cases[0].rounds[0];
  round.valid = 999;
  round.invalid = round.finish_reasons = {{text, 1}};
  round.evidence = {
      {.reason = text, .detail = text, .response = text, .replays = {{text, false, text}}}};
  round.gpus = {{.uuid = text, .notes = {text}, .power_watts = results::Series{{0, 1}, {5, 6}}}};
  return study_of_files({{text, run}, {text, run}});
}

void expect_parts(const std::string& text, std::initializer_list<const char*> parts) {
  for (const char* part : parts) EXPECT_THAT(text, ::testing::HasSubstr(part));
}

void expect_none_of(const std::string& text, std::initializer_list<const char*> parts) {
  for (const char* part : parts) EXPECT_EQ(text.find(part), std::string::npos) << part;
}

TEST(Report, ShowsThePublishedMatrixAlikeInEveryFormat) {
  const render::Document document = compose(published_study());
  for (const std::string& text :
       {render::render_text(document, {}, false), render::render_markdown(document),
        render::render_html(document)}) {
    expect_parts(
        text, {"+11.2%", "+34.2%", "+1.4%", "2 better, 1 inconclusive and 7 withheld", "191/192"});
    expect_none_of(text, {"+30.2%", "+42.6%", "simulated"});
    expect_parts(text, {"Valid in all: 973/984 on v0-32 and 974/984 on v0-33."});
  }
}

TEST(Report, SaysThatFingerprintsMatchOnlyIfTheyDo) {
  for (const std::string fingerprint : {"9f2c", "0000", ""}) {
    results::Run after = fixtures::run_at({1, 2});
    after.cases[0].rounds[1].fingerprint = fingerprint;
    const std::string text = render::render_markdown(
        compose(study_of_files({{"a", fixtures::run_at({1, 2})}, {"b", after}})));
    EXPECT_EQ(text.find("fingerprints match") != text.npos, fingerprint == "9f2c") << fingerprint;
  }
}

TEST(Report, SaysWhyAChangeIsWithheld) {
  results::Run before = fixtures::run_at({100, 100, 100});
  results::Run after = fixtures::run_at({145, 145, 145});
  for (results::Round& round : before.cases[0].rounds) round.work = fixtures::work_of(64);
  for (results::Round& round : after.cases[0].rounds) round.work = fixtures::work_of(1);
  const std::string text =
      render::render_markdown(compose(study_of_files({{"a", before}, {"b", after}})));
  expect_parts(text, {"withheld", "not the same work: answers average 1.00 tokens against 64.0"});
  expect_none_of(text, {"45.0%"});
}

TEST(Report, PutsOnlyFiguresThatAgreeInOneRow) {
  const api::SweepSpec sweep{
      .suites = {{.name = "chat", .rounds = 3, .settings = api::ChatSuite{}}},
      .objective = {.suite = "chat"},
      .gates = {.min_valid_percent = 90}};
  std::vector<decision::Trial> trials(2);
  for (const int i : {0, 1}) {
    const double few = i == 0 ? 100 : 120;
    results::Run run{.cases = {fixtures::case_at({few, few, few}, "users=1"),
                               fixtures::case_at({400, 400, 400})}};
    for (results::Round& round : run.cases[0].rounds) round.answer_start_ms->p95 = 100;
    for (results::Round& round : run.cases[1].rounds) round.answer_start_ms->p95 = 720;
    fixtures::spoil(run.cases[1].rounds[0], 1);
    trials[i].variant.name = i == 0 ? "baseline" : "tp4";
    trials[i].measurements = {{1, "chat", run}};
  }
  const std::string text =
      render::render_markdown(compose(Study{.decision = decision::decide(sweep, trials)}));
  expect_parts(text, {"Worst answer p95", "720 ms",
                      "the change is +20.0%, from 100.0 tok/s to 120.0 tok/s"});
  expect_none_of(text, {"268 ms"});
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with('|') && line.find("219.1") != line.npos)
      expect_none_of(std::string(line), {"+20.0%"});
  }
  expect_parts(text, {"219.1"});
}

TEST(Report, FitsANarrowTerminal) {
  const std::string text = render::render_text(compose(published_study()), {.width = 50}, true);
  for (const std::string_view line : split(text, '\n'))
    EXPECT_LE(render::display_width(line), 50) << line;
  expect_parts(text, {"+34.2%", "191/192"});
}

TEST(Report, KeepsForeignTextAsText) {
  expect_none_of(render::render_html(compose(study_with_text("\"><script>x</script>"))),
                 {"<script"});
  expect_none_of(render::render_text(compose(study_with_text("a\x1b]0;b\a\rc")), {}, true),
                 {"\x1b", "\a", "\r"});

  Study marked_up = study_with_text("![x](http://e) <b>|\n# y");
  for (Subject& subject : marked_up.subjects) subject.runs[0].cases[0].rounds[0].evidence.clear();
  expect_none_of(render::render_markdown(compose(marked_up)),
                 {"![x]", "http://", "<b>", ">|", "\n# y"});
  expect_parts(render::render_markdown(compose(study_with_text("\n```\n"))), {"````text"});

  const std::string csv = render_csv(study_with_text("=1+1,\"a\"\nb"));
  expect_parts(csv, {"\n\"'=1+1,\"\"a\"\" b\","});
  EXPECT_EQ(std::ranges::count(csv, '\n'), 5) << "a header and four rounds";
}

TEST(Report, SaysSimulatedAndIncomplete) {
  results::Run run = fixtures::run_at({100});
  run.simulated = true;
  run.complete = false;
  expect_parts(summarize_run(run), {"simulated", "incomplete", "users=32", "100.0"});
}

TEST(Report, WarnsOfWhatHappenedAfterTheDecision) {
  results::Run soak{.cases = {fixtures::case_at({100}, "users=32", "soak")}};
  soak.cases[0].rounds[0].gpus = {{.uuid = "GPU-7", .xid_errors = 1, .last_xid = 48}};
  const Study study{.decision = decision::Decision{},
                    .subjects = {{.name = "tp4", .runs = {soak}}}};
  EXPECT_THAT(compose(study).caveats,
              ::testing::ElementsAre("tp4: GPU-7 reported an XID error (code=48)."));
}

TEST(Report, JoinsTheFilesOfOneCandidate) {
  const auto file = [](const char* candidate, int pass) {
    ResultFile result{"result.json", fixtures::run_at({1, 2})};
    result.run.provenance = {.candidate = candidate, .pass = pass};
    return result;
  };
  const Study study =
      study_of_files({file("tp4", 1), file("baseline", 1), file("tp4", 2), file("tp4", 2)});
  EXPECT_EQ(study.title, "baseline, tp4 and result");
  EXPECT_EQ(merged_run(narrowed_to(study, "tp4").subjects.at(0)).cases.at(0).rounds.size(), 4);
  EXPECT_THROW(narrowed_to(study, "tp8"), BadInput);
}

TEST(Report, TellsFilesOfOneNameApartByTheirPaths) {
  const results::Run run = fixtures::run_at({1, 2});
  EXPECT_EQ(
      study_of_files({{"a/result.json", run}, {"b/result.json", run}, {"c/last.json", run}}).title,
      "a/result.json, b/result.json and last");
}

TEST(Report, SaysThatAFileHasNoResults) {
  EXPECT_THAT(compose(study_of_files({{"empty.json", {}}})).caveats,
              ::testing::Contains("empty.json has no results."));
}

TEST(Report, ReadsItsOwnJson) {
  const Study study = published_study();
  EXPECT_EQ(render::render_html(compose(parse_study(to_json(study)))),
            render::render_html(compose(study)));
}

TEST(Report, NamesTheDamageInItsOwnJson) {
  const struct {
    const char* pointer;
    Json value;
    const char* message;
  } cases[] = {{"/layouts", nullptr, "layouts: a list"},
               {"/layouts/256", Json::object(), "layouts: it lists 257, and the limit is 256"},
               {"/layouts/1/results", "none", "layouts[1].results: a list"},
               {"/layouts/1/results/0/cases/2/name", "", "layouts[1].results[0].cases[2].name"},
               {"/warnings", 7, "damaged"}};
  for (const auto& c : cases) {
    Json file = to_json(published_study());
    file[Json::json_pointer(c.pointer)] = c.value;
    EXPECT_THAT([&] { parse_study(file); },
                ::testing::ThrowsMessage<BadInput>(::testing::HasSubstr(c.message)))
        << c.pointer;
  }
}

}  // namespace
}  // namespace relayout::report
