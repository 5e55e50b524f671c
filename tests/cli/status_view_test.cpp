#include "cli/status_view.h"

#include <gmock/gmock.h>

#include "cli/follow_layout.h"

namespace relayout::cli {
namespace {

Json layout_in_mid_sweep(std::string_view patch = "{}") {
  Json layout = Json::parse(R"({
    "metadata": {"namespace": "prod", "name": "chat", "generation": 2},
    "spec": {"sweep": {}},
    "status": {
      "observedGeneration": 2,
      "serving": {"candidate": "tp2", "shape": "4×TP2", "replicas": 4, "readyReplicas": 3},
      "conditions": [
        {"type": "Stalled", "status": "False", "reason": "Progressing"},
        {"type": "Ready", "status": "True", "reason": "Ready"},
        {"type": "Benchmarked", "status": "False", "reason": "Running", "message": "Measuring tp2."}],
      "sweep": {
        "phase": "Measuring", "stepsDone": 3, "stepsTotal": 4, "simulated": true,
        "expectedEndTime": "2026-03-02T14:20:00Z",
        "candidates": [
          {"name": "baseline", "state": "Measured", "outputTokensPerSecond": 1642.2},
          {"name": "tp2", "state": "Measuring", "outputTokensPerSecond": 3467.6,
           "changePercent": 111.2, "changeLowPercent": 97, "changeHighPercent": 126}]}}})");
  layout.merge_patch(Json::parse(patch));
  return layout;
}

TEST(StatusView, ShowsProgressTheTimeLeftAndOnlyColumnsWithFigures) {
  const auto screen_at = [](const char* time) {
    return render_status(layout_in_mid_sweep(), parse_time(time), {});
  };
  const std::string screen = screen_at("2026-03-02T13:07:40Z");
  for (const char* part : {"prod/chat: tp2 (4×TP2), 3 of 4 workers ready",
                           "██████████████████░░░░░░  3/4  about 1h12m left", "3,468",
                           "+111.2% (+97.0% to +126.0%)", "simulated", "Running: Measuring tp2."}) {
    EXPECT_THAT(screen, testing::HasSubstr(part));
  }
  for (const char* part : {"Free MiB", "Stalled", "\x1b"})
    EXPECT_THAT(screen, testing::Not(testing::HasSubstr(part)));
  EXPECT_THAT(screen_at("2026-03-02T14:21:00Z"), testing::HasSubstr("taking longer than expected"));
}

TEST(StatusView, ShowsALayoutThatTheOperatorHasNotSeen) {
  EXPECT_EQ(render_status(layout_in_mid_sweep(R"({"status": null})"), {}, {}),
            "prod/chat: no workers yet\nThe operator has not yet seen the latest change.\n");
}

TEST(StatusView, AReasonFromALaterReleaseHidesNothingElse) {
  const Json layout = layout_in_mid_sweep(R"({"status": {"conditions": [
    {"type": "Later", "status": "True"},
    {"type": "Stalled", "status": "True", "reason": "Later", "message": "Do this."}]}})");
  EXPECT_EQ(condition_line(layout, api::ConditionType::kStalled),
            "Stalled=True (Unrecognized): Do this.");
  EXPECT_EQ(progress_of(layout), Progress::kFailed);
}

TEST(StatusView, TextFromTheClusterStaysText) {
  const Json layout = layout_in_mid_sweep(R"({"status": {"endpoint": "\u001b[2J",
    "sweep": {"phase": "\u001b[2J", "warnings": ["\u001b[2J"], "candidates": [{"name": "\u001b[2J"}]},
    "conditions": [{"type": "Stalled", "status": "True", "reason": "R", "message": "a\nb\u001b[2J"}]}})");
  EXPECT_THAT(render_status(layout, {}, {}), testing::Not(testing::HasSubstr("\x1b")));
  for (const std::string& line : status_lines(layout)) {
    EXPECT_EQ(line.find_first_of("\x1b\n"), std::string::npos) << line;
  }
}

TEST(StatusView, AWaitEndsOnlyOnAStatusThatIsCurrent) {
  const auto progress = [](const char* conditions, const char* patch = "{}") {
    Json layout = layout_in_mid_sweep(patch);
    layout["status"]["conditions"] = Json::parse(conditions);
    return progress_of(layout);
  };
  const char* ready = R"([{"type": "Ready", "status": "True"}])";
  const char* ended = R"([{"type": "Benchmarked", "status": "True", "reason": "Completed"}])";
  const char* failed = R"([{"type": "Benchmarked", "status": "True", "reason": "Failed"}])";
  const char* stalled = R"([{"type": "Stalled", "status": "True"}])";
  const char* reverting =
      R"([{"type": "Benchmarked", "status": "True"}, {"type": "Reconciling", "status": "True"}])";
  const char* edited = R"({"metadata": {"generation": 3}})";
  const char* rerun = R"({"metadata": {"annotations": {"relayout.dev/rerun": "1"}}})";
  const char* rerun_handled = R"({"metadata": {"annotations": {"relayout.dev/rerun": "1"}},
                                  "status": {"lastHandled": {"rerun": "1"}}})";
  EXPECT_EQ(progress(ready), Progress::kUnderway);
  EXPECT_EQ(progress(ready, R"({"spec": {"sweep": null}})"), Progress::kDone);
  EXPECT_EQ(progress(ended), Progress::kDone);
  EXPECT_EQ(progress(failed), Progress::kFailed);
  EXPECT_EQ(progress(stalled), Progress::kFailed);
  EXPECT_EQ(progress(reverting), Progress::kUnderway);
  EXPECT_EQ(progress(ended, edited), Progress::kUnderway);
  EXPECT_EQ(progress(stalled, edited), Progress::kUnderway);
  EXPECT_EQ(progress(ended, rerun), Progress::kUnderway);
  EXPECT_EQ(progress(ended, rerun_handled), Progress::kDone);
}

}  // namespace
}  // namespace relayout::cli
