#include "telemetry/gpu_summary.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "tests/telemetry/dcgm_page.h"

namespace relayout::telemetry {
namespace {

using results::GpuTelemetry;

constexpr double kMib = 1 << 20;

struct Scene {
  std::vector<results::BenchWorker> workers = {our_worker()};
  double window = 100;
  Lag lag = Lag::kExporter;
};

// Scrapes every five seconds, and once before the window.
std::vector<GpuTelemetry> watch(const std::function<std::string(double)>& page_at,
                                const Scene& scene = {}) {
  std::vector<Timed<GpuScrape>> scrapes;
  for (double now = -5; now <= scene.window; now += 5) {
    scrapes.push_back({now, read_gpus(parse_exposition(page_at(now)), scene.workers)});
  }
  return summarize_gpus(scrapes, scene.workers, scene.window, scene.lag);
}

// One busy GPU, with a change to its readings.
GpuTelemetry watch_one(const std::function<void(double, Fields&)>& change,
                       const Scene& scene = {}) {
  const auto page_at = [&](double now) {
    Fields fields = busy_fields(now);
    change(now, fields);
    return dcgm_page(fields);
  };
  return watch(page_at, scene).at(0);
}

TEST(Gpus, ASteadyGpuHasEveryFigure) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    fields["FB_RESERVED"] = 500;
    if (now == 50) fields["FB_FREE"] = 8000, fields["FB_USED"] = 72'000;
  });
  EXPECT_EQ(gpu.uuid + gpu.model + gpu.pod + gpu.node, "GPU-aB300w0n1");
  EXPECT_EQ(gpu.min_free_bytes, 8000 * kMib);
  EXPECT_EQ(gpu.peak_used_bytes, 72'000 * kMib);
  EXPECT_EQ(gpu.memory_total_bytes, 80'500 * kMib);
  EXPECT_EQ(gpu.mean_utilization_percent, 90);
  EXPECT_NEAR(gpu.energy_joules.value(), 60'000, 1e-3);
  EXPECT_EQ(gpu.ecc_errors, 0);
  EXPECT_EQ(gpu.xid_errors, 0);
  EXPECT_EQ(gpu.samples, 20);
  EXPECT_FALSE(gpu.frozen || gpu.shared);
}

TEST(Gpus, AnExporterAtItsDefaultPaceCoversAnyRoundOfAMinute) {
  for (const Lag lag : {Lag::kExporter, Lag::kExporterAndPrometheus}) {
    for (int window = 60; window <= 150; window += 5) {
      for (int phase = 0; phase < 30; phase += 5) {
        const auto collected = [&](double now, Fields& fields) {
          fields = busy_fields(30 * std::floor((now + phase) / 30));
        };
        const GpuTelemetry gpu = watch_one(collected, {.window = 1.0 * window, .lag = lag});
        EXPECT_TRUE(gpu.min_free_bytes && gpu.ecc_errors && gpu.energy_joules && !gpu.frozen)
            << window << " s, phase " << phase;
      }
    }
  }
}

TEST(Gpus, TheNamesAndUnitsOfExporter49GiveTheSameFigures) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    fields = {{"FB_USED_BYTES", 70'000 * kMib},  {"FB_FREE_BYTES", 10'000 * kMib},
              {"FB_RESERVED_BYTES", 500 * kMib}, {"GPU_UTIL_RATIO", now == 50 ? 90 : 0.75},
              {"BOARD_POWER_WATTS", 590},        {"GPU_ENERGY_JOULES_TOTAL", 5e6 + 600 * now},
              {"XID_ERROR", now < 50 ? 0 : 79}};
  });
  EXPECT_EQ(gpu.min_free_bytes, 10'000 * kMib);
  EXPECT_EQ(gpu.memory_total_bytes, 80'500 * kMib);
  EXPECT_EQ(gpu.mean_utilization_percent, 75);
  EXPECT_EQ(gpu.dropped_samples, 1);
  EXPECT_EQ(gpu.peak_power_watts, 590);
  EXPECT_EQ(gpu.energy_joules, 60'000);
  EXPECT_EQ(gpu.last_xid, 79);
}

TEST(Gpus, TheOldNamespaceOfLabelsHasItsOwnSpellingOfUuid) {
  const auto samples = parse_exposition(
      R"(DCGM_FI_DEV_FB_FREE{gpu="0",uuid="GPU-a",pod_name="w0",pod_namespace="lab"} 9)"
      "\n");
  EXPECT_EQ(read_gpus(samples, {{our_worker()}}).at(0).uuid, "GPU-a");
}

TEST(Gpus, EachMigSliceHasItsOwnMemoryAndIsNotChargedTheWholeGpusEnergy) {
  results::BenchWorker second = our_worker();
  second.pod = "w1";
  const auto gpus = watch(
      [](double now) {
        Fields tighter = busy_fields(now);
        tighter["FB_FREE"] = 7;
        return dcgm_page(busy_fields(now), "GPU-a", R"(GPU_I_ID="1",namespace="lab",pod="w0")") +
               dcgm_page(tighter, "GPU-a", R"(GPU_I_ID="2",namespace="lab",pod="w1")");
      },
      {.workers = {our_worker(), second}});
  EXPECT_EQ(gpus.at(0).min_free_bytes, 10'000 * kMib);
  EXPECT_EQ(gpus.at(1).min_free_bytes, 7 * kMib);
  EXPECT_EQ(gpus.at(1).uuid, "GPU-a/2");
  for (const GpuTelemetry& gpu : gpus) {
    EXPECT_FALSE(gpu.energy_joules || gpu.mean_utilization_percent);
    EXPECT_THAT(gpu.notes, testing::ElementsAre(testing::HasSubstr("MIG")));
  }
}

TEST(Gpus, EachShapeOfLabelsIsUnderstoodAndNoNeighbourIsCharged) {
  const std::pair<const char*, bool> cases[] = {
      {kOurLabels, true},
      {R"(namespace="gpu",pod="exporter",exported_namespace="lab",exported_pod="w0")", true},
      {R"(pod_namespace="lab",pod_name="w0")", true},
      {R"(namespace="other",pod="w0")", false},
      {R"(namespace="lab",pod="w01")", false},
      {R"(namespace="lab",pod="w0",exported_namespace="lab",exported_pod="neighbour")", false},
      {R"(Hostname="n1")", false}};
  for (const auto& [labels, ours] : cases) {
    const auto gpus =
        watch([&](double now) { return dcgm_page(busy_fields(now), "GPU-a", labels); });
    ASSERT_EQ(gpus.size(), 1);
    EXPECT_EQ(gpus[0].min_free_bytes.has_value(), ours) << labels;
    EXPECT_EQ(gpus[0].uuid, ours ? "GPU-a" : "") << labels;
  }
}

TEST(Gpus, NamedOnesAreJoinedByUuidWhateverTheirIndexOrLabels) {
  results::BenchWorker worker = our_worker(2);
  worker.gpu_uuids = {"GPU-B", "GPU-c"};
  const auto gpus = watch(
      [](double now) {
        return dcgm_page(busy_fields(now), "GPU-a") + dcgm_page(busy_fields(now), "GPU-b", "");
      },
      {.workers = {worker}});
  ASSERT_EQ(gpus.size(), 2);
  EXPECT_EQ(gpus[0].uuid, "GPU-b");
  EXPECT_TRUE(gpus[0].energy_joules);
  EXPECT_EQ(gpus[1].uuid, "GPU-c");
  EXPECT_FALSE(gpus[1].energy_joules || gpus[1].ecc_errors);
}

TEST(Gpus, SeriesLeftOverFromReplacedPodsAreNotMoreGpus) {
  Fields stale = busy_fields(-300);
  stale["FB_FREE"] = 1;
  const auto gpus = watch([&](double now) {
    return dcgm_page(busy_fields(now)) + dcgm_page(stale, "GPU-a", R"(namespace="lab",pod="old")") +
           dcgm_page(stale, "GPU-a", R"(instance="gone",namespace="lab",pod="w0")") +
           dcgm_page(stale, "GPU-0");
  });
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0].min_free_bytes, 10'000 * kMib);
  EXPECT_FALSE(gpus[0].shared);
}

TEST(Gpus, ASharedDeviceCountsOnceAndIsMarked) {
  results::BenchWorker second = our_worker();
  second.pod = "w1";
  const auto gpus = watch(
      [](double now) {
        return dcgm_page(busy_fields(now)) +
               dcgm_page(busy_fields(now), "GPU-a", R"(namespace="lab",pod="w1")");
      },
      {.workers = {our_worker(), second}});
  EXPECT_TRUE(gpus.at(0).shared && gpus.at(0).energy_joules);
  EXPECT_FALSE(gpus.at(1).energy_joules);
}

TEST(Gpus, SentinelsAndImpossibleValuesAreDroppedAndCounted) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    if (now == 10) fields["GPU_UTIL"] = 2147483634;
    if (now == 20) fields["TOTAL_ENERGY_CONSUMPTION"] = 140737488355328;
    if (now == 30) fields["ECC_DBE_VOL_TOTAL"] = 9223372036854775794.0;
    if (now == 40) fields["POWER_USAGE"] = 64'000;
    if (now == 50) fields["FB_FREE"] = -1;
    if (now == 60) fields["FB_FREE"] = NAN;
  });
  EXPECT_EQ(gpu.dropped_samples, 6);
  EXPECT_EQ(gpu.mean_utilization_percent, 90);
  EXPECT_EQ(gpu.peak_power_watts, 590);
  EXPECT_EQ(gpu.min_free_bytes, 10'000 * kMib);
  EXPECT_NEAR(gpu.mean_power_watts.value(), 600, 1e-6);
  EXPECT_EQ(gpu.ecc_errors, 0);
}

TEST(Gpus, AMissingMetricIsUnknownOrHasANamedFallback) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    fields.erase("ECC_DBE_VOL_TOTAL");
    fields.erase("GPU_UTIL");
    if (now > 50) fields["TOTAL_ENERGY_CONSUMPTION"] = now;  // the driver was reloaded
  });
  EXPECT_FALSE(gpu.ecc_errors || gpu.mean_utilization_percent);
  EXPECT_EQ(gpu.energy_joules, 59'000);
  EXPECT_THAT(gpu.notes, testing::ElementsAre(testing::HasSubstr("from power readings")));
}

TEST(Gpus, ReadingsFromBeforeTheWindowAreNotCreditedToIt) {
  // The exporter collects every 30 s, and Prometheus is up to 15 s later still.
  const auto lagging = [](double delay) {
    return [=](double now, Fields& fields) {
      const double collected = std::floor((now - delay + 5) / 30) * 30 - 5;
      fields = busy_fields(collected);
      if (collected < 0) fields["FB_FREE"] = 1;
    };
  };
  const GpuTelemetry direct = watch_one(lagging(0), {.window = 180});
  EXPECT_EQ(direct.min_free_bytes, 10'000 * kMib);
  EXPECT_EQ(direct.samples, 6);
  EXPECT_EQ(
      watch_one(lagging(15), {.window = 180, .lag = Lag::kExporterAndPrometheus}).min_free_bytes,
      10'000 * kMib);

  const GpuTelemetry too_short = watch_one(lagging(0), {.window = 45});
  EXPECT_FALSE(too_short.min_free_bytes || too_short.energy_joules || too_short.ecc_errors);
  EXPECT_THAT(too_short.notes, testing::ElementsAre(testing::HasSubstr("too few")));
}

TEST(Gpus, AFrozenExporterIsFlaggedAndGivesNoFigure) {
  const GpuTelemetry gpu = watch_one([](double, Fields& fields) { fields = busy_fields(0); });
  EXPECT_TRUE(gpu.frozen);
  EXPECT_FALSE(gpu.min_free_bytes || gpu.energy_joules || gpu.ecc_errors);
}

TEST(Gpus, AnExporterThatStopsOrComesLateGivesNoFigureButItsErrors) {
  const GpuTelemetry stopped = watch_one([](double now, Fields& fields) {
    if (now >= 30) fields["ECC_DBE_VOL_TOTAL"] = 5;
    if (now > 50) fields.clear();
  });
  EXPECT_FALSE(stopped.min_free_bytes || stopped.energy_joules || stopped.xid_errors);
  EXPECT_EQ(stopped.ecc_errors, 1);
  EXPECT_FALSE(watch_one([](double now, Fields& fields) {
                 if (now < 70) fields.clear();
               }).min_free_bytes);
  EXPECT_FALSE(watch_one([](double now, Fields& fields) {
                 fields = busy_fields(std::min(now, 40.0));
               }).min_free_bytes);
}

TEST(Gpus, ErrorsOfTheWarmUpCountAndOlderOnesDoNot) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    fields["ECC_DBE_VOL_TOTAL"] = now < 0 ? 4 : 6;
    fields["XID_ERRORS"] = now < 50 ? 31 : 79;
  });
  EXPECT_EQ(gpu.ecc_errors, 2);
  EXPECT_EQ(gpu.xid_errors, 1);
  EXPECT_EQ(gpu.last_xid, 79);
}

TEST(Gpus, TheFirstXidCountsThoughItsSeriesOnlyThenAppears) {
  const GpuTelemetry gpu = watch_one([](double now, Fields& fields) {
    fields["XID_ERRORS"] = 79;
    if (now < 50 || now == 70) fields.erase("XID_ERRORS");
  });
  EXPECT_EQ(gpu.xid_errors, 1);
  EXPECT_EQ(gpu.last_xid, 79);
  EXPECT_FALSE(watch_one([](double, Fields& fields) { fields.erase("XID_ERRORS"); }).xid_errors);
}

TEST(Gpus, AnHoursSeriesIsThinnedAndKeepsItsWorstMoment) {
  const GpuTelemetry gpu = watch_one(
      [](double now, Fields& fields) {
        if (now == 1000) fields["FB_FREE"] = 3;
      },
      {.window = 3600});
  EXPECT_LE(gpu.power_watts.value().values.size(), 240);
  EXPECT_EQ(gpu.min_free_bytes, 3 * kMib);
}

}  // namespace
}  // namespace relayout::telemetry
