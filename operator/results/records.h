// From single requests to a round's figures.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/run.h"

namespace relayout::results {

// When a request ended.
enum class Phase : uint8_t { kWarmup, kWindow, kDrain };

// Times are in seconds.
struct RequestRecord {
  Phase phase = Phase::kWindow;
  std::optional<InvalidReason> invalid;
  // The planned send time, from the start of the window; negative in the warm-up.
  double start = 0;
  // From `start`.
  std::optional<double> first_token;
  std::optional<double> first_answer;
  std::optional<double> last_token;  // A usage chunk is not a token.
  double latency = 0;
  // The longest wait for text, be it the first or a later one.
  double silence = 0;
  double silence_end = 0;
  // Those that were made before the first text left, or with it.
  int64_t first_tokens = 1;
  // From the server's usage.
  int64_t prompt_tokens = 0;
  int64_t output_tokens = 0;
  std::optional<int64_t> reasoning_tokens;
  std::optional<int64_t> cached_tokens;
  std::string finish_reason;
  bool cut = false;  // It ran to its limit.
  // In chat only.
  std::optional<int64_t> document_tokens;  // The size asked for.
  std::optional<bool> follow_up;
};

// The time a token after the first text, in seconds; unknown if all came at once.
std::optional<double> time_per_token(const RequestRecord& record);

struct OpenLoop {
  double rate = 0;
  // What a request must keep to, to count as goodput.
  std::optional<Duration> max_ttft;
  std::optional<Duration> max_tpot;
  std::optional<Duration> max_latency;
};

struct Window {
  double seconds = 0;  // For fixed work, from the first send to the last reply.
  std::optional<OpenLoop> open_loop;
  bool drift = false;
  int users = 0;  // Of a closed loop.
};

// Fills all that records can tell. The caller adds the fingerprint, the start time, the generator's
// figures, evidence, outside requests and telemetry.
Round summarize(std::span<const RequestRecord> records, const Window& window);

// Stores the telemetry, and derives `tokens_per_joule` and `limited_by`. Call it last, also without
// telemetry: the generator may have been the limit. `gpu_count` is the layout's, as energy from
// some of its GPUs would flatter it.
void add_telemetry(Round& round, std::vector<GpuTelemetry> gpus,
                   std::optional<EngineTelemetry> engine, int gpu_count);

// Sentences for a warm-up under twice, or a window under ten times, the round's mean latency.
std::vector<std::string> window_warnings(const Round& round, Duration warmup, Duration window);

}  // namespace relayout::results
