#pragma once

#include "api/resolve.h"
#include "cluster/alarm.h"
#include "cluster/lookups.h"
#include "cluster/observed.h"
#include "workloads/site.h"

namespace relayout::cluster {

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
