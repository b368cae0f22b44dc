#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/analysis/table_builder.h"
#include "core/analysis/views.h"

namespace fusescope {
namespace {

// NVML's reasons for a power cap, a hardware slowdown, heat and a power brake.
constexpr std::int64_t kSlowdownReasons = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;
constexpr double kSteadyClockShare = 0.95;

void add_clock_doubts(const Measurement& measurement, std::int64_t top_sm_mhz,
                      std::vector<Problem>& problems) {
  bool throttled = false;
  bool slow = false;
  for (const Series& series : measurement.series) {
    for (const Sample& sample : series.samples) {
      if (!sample.clocks) continue;
      throttled |= (sample.clocks->throttle_reasons & kSlowdownReasons) != 0;
      slow |=
          static_cast<double>(sample.clocks->sm_mhz) < kSteadyClockShare * static_cast<double>(top_sm_mhz);
    }
  }
  if (!throttled && !slow) return;
  add_problem(problems, {"warning", "clocks", 1,
                         fmt::format("The GPU {} while region {} was timed. Let it cool, or lock its clocks, "
                                     "and record again.",
                                     throttled ? "throttled" : "ran over 5% below its top clock of this run",
                                     measurement.region)});
}

void add_measurement_doubts(const Measurement& measurement, std::vector<Problem>& problems) {
  if (!measurement.ok()) {
    add_problem(problems, {"error", "provider failed", 1,
                           fmt::format("{} on region {}: {}", measurement.provider, measurement.region,
                                       measurement.status)});
    return;
  }
  if (!measurement.checked) {
    add_problem(problems,
                {"info", "unchecked", 1,
                 "Some providers' values could not be compared with eager's: they are random, dominated "
                 "by rounding, or have no reference. See `checked` in the timings view."});
  }
  if (measurement.counters_refused) {
    add_problem(problems, {"warning", "counters", 1,
                           "Only modelled bytes are given, because " + *measurement.counters_refused + "."});
  }
  if (measurement.was_crowded()) {
    add_problem(problems,
                {"warning", "busy machine", 1,
                 "Other programs took the cores while some timings were made. Wall times and CPU times "
                 "may be far too long, and CPU verdicts are withheld. Measure again on a quiet machine."});
  }
  if (measurement.settled == false) {
    add_problem(problems,
                {"info", "unsettled", 1,
                 "Some timings did not become steady during warm-up. Other work on this machine is the "
                 "usual cause."});
  }
  for (const Series& series : measurement.series) {
    for (const Sample& sample : series.samples) {
      if (sample.rejected) {
        add_problem(problems,
                    {"warning", "rejected samples", 1, "Samples were left out: " + *sample.rejected + "."});
      }
    }
  }
}

std::map<std::string, std::int64_t> top_sm_mhz_by_device(const Run& run) {
  std::map<std::string, std::int64_t> top_mhz;
  for (const Region& region : run.regions) {
    std::int64_t& top = top_mhz[region.device];
    for (const Measurement* measurement : run.measurements_of(region)) {
      for (const Series& series : measurement->series) {
        for (const Sample& sample : series.samples)
          top = std::max(top, sample.clocks.value_or(Clocks{}).sm_mhz);
      }
    }
  }
  return top_mhz;
}

std::vector<Problem> problems_of(const Run& run) {
  std::vector<Problem> problems = run.problems;
  const auto top_sm_mhz = top_sm_mhz_by_device(run);
  for (const Region& region : run.regions) {
    const auto measurements = run.measurements_of(region);
    if (measurements.empty()) {
      add_problem(problems,
                  {"warning", "unmeasured", 1,
                   "Some regions have no timings: the recording is still going on, was stopped, or had "
                   "no provider for them."});
    }
    if (region.calls == 0) {
      add_problem(problems,
                  {"info", "outside the step", 1,
                   "Some regions ran only outside the last captured step, so their calls and gap are 0."});
    }
    for (const Measurement* measurement : measurements) {
      add_measurement_doubts(*measurement, problems);
      add_clock_doubts(*measurement, top_sm_mhz.at(region.device), problems);
      if (region.origin == "thunder" && measurement->provider == kInductor) {
        add_problem(problems,
                    {"info", "decomposed ops", 1,
                     "On Thunder's regions, Inductor and eager get Thunder's decomposed ops and "
                     "boundaries, which may handicap them. `--regions fx` shows them on PyTorch's ops."});
      }
    }
  }
  std::ranges::stable_sort(problems, {}, [](const Problem& problem) {
    return problem.severity == "error" ? 0 : problem.severity == "warning" ? 1 : 2;
  });
  return problems;
}

}  // namespace

Table problems_view(const Run& run) {
  const std::vector<Problem> problems = problems_of(run);
  TableBuilder table("problems", problems);
  table.primary("severity", "Severity", Unit::kText, "error, warning or info.", &Problem::severity);
  table.primary("kind", "Kind", Unit::kText, "The kind of skipped, lost or doubtful data.", &Problem::kind);
  table.primary("count", "Count", Unit::kCount, "How often it happened.", &Problem::count);
  table.primary("message", "Message", Unit::kText, "The cause and the remedy.", &Problem::message);
  return table.take();
}

}  // namespace fusescope
