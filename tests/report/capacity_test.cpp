#include <gmock/gmock.h>

#include "report/compose.h"
#include "tests/results/searches.h"

namespace relayout::report {
namespace {

TEST(CapacityReport, ShowsEachLayoutsUsersAndCurve) {
  const auto run_of = [](double users) {
    return fixtures::capacity_run(fixtures::server_of(users));
  };
  const Study study = study_of_files({{"a", run_of(40)}, {"b", run_of(600)}, {"c", run_of(0.5)}});
  const render::Document document = compose(study);
  const std::string html = render::render_html(document);
  for (const std::string& text : {render::render_text(document, {.width = 200}, false),
                                  render::render_markdown(document), html}) {
    for (const char* part : {"TTFT ≤ 1.00 s", "40, 40, 40", "≥ 512", "Latency against users",
                             "a: With 41 users, the p95 TTFT was 1.02 s", "c: Even with one user",
                             "b: maxUsers does not break the limits"}) {
      EXPECT_THAT(text, ::testing::HasSubstr(part));
    }
  }
  EXPECT_THAT(html, ::testing::HasSubstr("<title>a, 41 users: 1.02 s</title>"));
  EXPECT_THAT(render_csv(study), ::testing::HasSubstr(",9f2c,40,,\n"));
}

TEST(CapacityReport, KeepsABreachAsText) {
  results::Run run = fixtures::capacity_run(fixtures::server_of(40));
  for (results::TriedLoad& load : run.cases[0].rounds[0].search->loads) load.breach = "<script>";
  EXPECT_THAT(render::render_html(compose(study_of_files({{"a", run}}))),
              ::testing::AllOf(::testing::HasSubstr("&lt;script&gt;"),
                               ::testing::Not(::testing::HasSubstr("<script>"))));
}

}  // namespace
}  // namespace relayout::report
