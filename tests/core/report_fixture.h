#pragma once

#include <string>

#include "core/model/run.h"

// A made-up run for the tests of the report and of the app.
namespace fusescope::fixture {

inline constexpr const char* kHostile = R"(<script>alert("x")</script><b>&amp;'{{title}})";

// Warm samples take half the cold time, and wall samples twice.
inline Measurement timed(const std::string& region, const std::string& provider, double cold_us,
                         std::int64_t bytes) {
  Measurement measurement{.region = region, .provider = provider, .checked = true};
  Kernel& kernel =
      measurement.kernels.emplace_back(Kernel{.name = provider + "_" + region, .kind = "kernel"});
  kernel.traffic.push_back({"x0", "read", "float32", bytes, bytes});
  for (const auto& [kind, factor] : {std::pair{kCold, 1000.0}, {kWarm, 500.0}, {kWall, 2000.0}}) {
    const Sample sample{.duration_ns = factor * cold_us,
                        .kernel_ns = {static_cast<std::int64_t>(factor * cold_us)}};
    measurement.series.push_back({std::string(kind), "count", 1, std::vector(12, sample)});
  }
  return measurement;
}

inline Region region(const std::string& id, std::int64_t bytes) {
  return {.id = id,
          .family = id,
          .origin = "fx",
          .direction = "forward",
          .device = "cuda:0",
          .calls = 1,
          .ops = {"op_" + id},
          .source = {{"/src/" + id + ".py", 7, "y = " + id + "(x)"}},
          .traffic = {{"x0", "read", "float32", bytes, bytes}},
          .definition = R"({"device": "cuda:0", "inputs": [], "aten": null, "settings": {},
                            "nvfuser": {"arguments": [], "ops": [], "outputs": []}})"};
}

// By gap: large, small, broken. Inductor takes 100 us, 9 us, and fails; on `large` it reaches 150% of peak.
inline Run small_run() {
  return {
      .facts = {{"run", "command", "train.py --steps 2"}, {"version", "torch", "2.11.0"}},
      .devices = {{"cuda:0", "Test GPU", 50'000'000, 1000, "nominal", 100}},
      .regions = {region("small", 900'000), region("broken", 4000), region("large", 150'000'000)},
      .measurements = {timed("small", "inductor", 9, 900'000),
                       timed("small", "eager", 18, 900'000),
                       timed("large", "inductor", 100, 150'000'000),
                       timed("large", "eager", 400, 150'000'000),
                       {.region = "broken", .provider = "inductor", .status = {Status::Kind::kWrongValues}},
                       timed("broken", "eager", 2, 4000)}};
}

// Has markup in every text that comes from a user.
inline Run hostile_run() {
  Run run = small_run();
  Region& added = run.regions.emplace_back(region(kHostile, 1'000'000'000));
  added.definition = kHostile;
  run.measurements.push_back(timed(kHostile, "inductor", 2000, 1'000'000'000));
  run.measurements.push_back(timed(kHostile, "eager", 9000, 1'000'000'000));
  run.measurements.push_back(timed(kHostile, kHostile, 3000, 1'000'000'000));
  run.measurements.push_back({.region = "small", .provider = "nvfuser", .status = Status::failed(kHostile)});
  run.facts = {{"run", "command", kHostile}, {"run", "started", kHostile}};
  run.devices.front().name = kHostile;
  run.devices.front().peak_basis = kHostile;
  run.problems.push_back(remark("decomposed ops", kHostile));
  return run;
}

}  // namespace fusescope::fixture
