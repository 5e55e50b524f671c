// What a suite measures with: it turns a load into a round, with evidence and telemetry.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/load.h"
#include "bench/settings.h"

namespace relayout::bench {

struct Measured {
  std::string name;  // The case's.
  results::Round round;
  std::vector<std::string> warnings;
  bool partial = false;  // Interrupted.
};

// Leaves a step when going on would be a waste of time.
class StoppedEarly : public Error {
 public:
  using Error::Error;
};

// Serves one step of one round. What was measured stays here when Interrupted or StoppedEarly is
// thrown.
class Rig {
 public:
  // Gets a soak's round so far.
  using Checkpoint = std::function<void(Measured)>;

  Rig(Target& target, const api::Suite& suite, int round, const Settings& settings,
      const Observer& observer, Checkpoint checkpoint);

  // Fixed work that is recorded apart, in the next round that is measured.
  void warm_up(const std::string& name, const Load& load);

  // `plan` is all that decides the requests, besides the seed and the suite's extra fields. The
  // reference lasts until the next call.
  Measured& measure(std::string name, const Json& plan, const Load& load);

  // For a case that is no load: ask() any number of times, then conclude().
  Reply ask(const Prompt& prompt) { return std::move(ask_together({prompt}).front()); }
  std::vector<Reply> ask_together(const std::vector<Prompt>& prompts);
  // The last ask() got an invalid reply through no fault of the server's, so it does not count.
  void forget_refusal();
  Measured& conclude(std::string name, const Json& plan);

  int round() const { return round_; }
  std::vector<Measured>& measured() { return measured_; }
  // The suite's validity gate.
  std::optional<double> min_valid_percent() const;

 private:
  using Records = std::span<const results::RequestRecord>;

  std::string title(std::string_view name) const;
  std::string fingerprint(const Json& plan) const;
  void show_progress(std::string_view title, const Load& load, Records records, double elapsed,
                     bool is_warm_up) const;
  std::optional<std::string> check_soak(Measured so_far, const Load& load, Records records,
                                        double elapsed);
  void add_observation(Measured& measured, telemetry::Observation seen) const;

  Target& target_;
  const api::Suite& suite_;
  int round_;
  const Settings& settings_;
  const Observer& observer_;
  Checkpoint checkpoint_;
  RequestOptions options_;

  std::vector<results::RequestRecord> held_records_;  // From warm_up() or ask().
  std::vector<results::Evidence> held_evidence_;
  double last_checkpoint_ = 0;
  std::vector<Measured> measured_;
};

}  // namespace relayout::bench
