#pragma once

#include "api/resolve.h"
#include "cluster/lookups.h"
#include "cluster/observed.h"
#include "workloads/site.h"

namespace relayout::cluster {

// No watch reports the passing of a deadline. A plan asks about each one here, and so learns when
// it must be made again.
class Alarm {
 public:
  explicit Alarm(Time now) : now_(now) {}

  bool has_passed(Time deadline) {
    if (now_ >= deadline) return true;
    set(deadline);
    return false;
  }

  void set(Time time) { next_ = std::min(time, next_.value_or(time)); }

  std::optional<Duration> time_left() const {
    return next_ ? std::optional{*next_ - now_} : std::nullopt;
  }

 private:
  Time now_;
  std::optional<Time> next_;
};

// What every part of one pass may read. The lookups and the alarm note what they are asked, which
// tells the controller what to find out and when to look again.
struct Context {
  const api::Resolved& layout;  // the spec in force
  const Observed& seen;
  Lookups& lookups;
  Alarm& alarm;
  workloads::Site site;
  Time now;
};

}  // namespace relayout::cluster
