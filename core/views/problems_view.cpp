#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/model/strings.h"
#include "core/regions/compare/in_model.h"
#include "core/trace/step_figures.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

constexpr double kSteadyClockShare = 0.95;

void add_clock_doubts(const Measurement& measurement, std::int64_t top_sm_mhz,
                      std::vector<Problem>& problems) {
  bool throttled = false;
  bool slow = false;
  for (const Series& series : measurement.series) {
    for (const Sample& sample : series.samples) {
      if (!sample.clocks) continue;
      throttled |= sample.clocks->is_throttled();
      slow |=
          static_cast<double>(sample.clocks->sm_mhz) < kSteadyClockShare * static_cast<double>(top_sm_mhz);
    }
  }
  if (!throttled && !slow) return;
  add_problem(
      problems,
      warning("clocks", fmt::format("The GPU {} while region {} was timed. Let it cool, or lock its clocks, "
                                    "and record again.",
                                    throttled ? "throttled" : "ran over 5% below its top clock of this run",
                                    measurement.region)));
}

// Of a measurement or a profile.
void add_other_programs(const auto& timed, std::vector<Problem>& problems) {
  if (timed.was_crowded())
    add_problem(
        problems,
        warning(kBusyMachineProblem,
                "Other programs took the cores while some timings were made. Wall times and CPU times "
                "may be far too long, and CPU verdicts are withheld. Measure again on a quiet machine."));
  if (timed.shared_gpu())
    add_problem(
        problems,
        warning(
            kSharedGpuProblem,
            "Other programs ran on the GPU while some timings were made. Those times may be several times "
            "too long, and their verdicts are withheld. Measure again with the GPU to yourself."));
}

void add_lack_of_times(const std::string& subject, const Status& status, bool may_skip,
                       std::vector<Problem>& problems, const std::optional<std::string>& error = {}) {
  if (status.ok()) return;
  const bool is_expected = may_skip && status.is_skipped();
  add_problem(problems,
              {is_expected ? Severity::kInfo : Severity::kError, is_expected ? "skipped" : "provider failed",
               1, subject + ": " + status.text(), error});
}

void add_measurement_doubts(const Measurement& measurement, std::vector<Problem>& problems) {
  if (!measurement.ok()) {
    // One's own kernel is meant for some regions only.
    return add_lack_of_times(measurement.provider + " on region " + measurement.region, measurement.status,
                             find_provider(measurement.provider) == nullptr, problems, measurement.error);
  }
  if (!measurement.checked) {
    add_problem(
        problems,
        remark("unchecked",
               "Some providers' values could not be compared with eager's: they are random, dominated "
               "by rounding, or have no reference. See `checked` in the timings view."));
  }
  if (measurement.counters_refused) {
    add_problem(problems, warning("counters", "Only modelled bytes are given, because " +
                                                  *measurement.counters_refused + "."));
  }
  add_other_programs(measurement, problems);
  if (measurement.settled == false) {
    add_problem(problems,
                remark("unsettled",
                       "Some timings did not become steady during warm-up. Other work on this machine is the "
                       "usual cause."));
  }
  for (const Series& series : measurement.series) {
    for (const Sample& sample : series.samples) {
      if (sample.rejected) {
        add_problem(problems,
                    warning("rejected samples", "Samples were left out: " + *sample.rejected + "."));
      }
    }
  }
}

std::map<std::string, std::int64_t> top_sm_mhz_by_device(const Run& run) {
  std::map<std::string, std::int64_t> top_mhz;
  const auto by_region = run.measurements_by_region();
  for (const Region& region : run.regions) {
    std::int64_t& top = top_mhz[region.device];
    for (const Measurement* measurement : by_region[&region - run.regions.data()])
      top = std::max(top, measurement->top_sm_mhz());
  }
  return top_mhz;
}

void add_step_doubts(const Run& run, std::vector<Problem>& problems) {
  constexpr double kMostMismatchPercent = 2;
  for (const StepFigures& step : step_figures(run)) {
    const KernelProfile& profile = *step.profile;
    add_other_programs(profile, problems);
    if (!profile.status.ok()) {
      add_problem(problems, warning("whole step", fmt::format("The step under {} has no time: {}", step.title,
                                                              profile.status.text())));
    } else if (profile.context == Context::kStep && step.whole_us &&
               step.sum_us > *step.whole_us * (1 + kMostMismatchPercent / 100)) {
      add_problem(
          problems,
          warning("whole step",
                  fmt::format(
                      "The kinds of work under {} add up to {:.0f}% of the step's time. Kernels overlap, or "
                      "run slower while they are timed one by one.",
                      step.title, 100 * step.sum_us / *step.whole_us)));
    }
  }
  const InModelTimes in_model(run);
  for (const Comparison& comparison :
       run.kernel_profiles.empty() ? std::vector<Comparison>{} : compare_regions(run)) {
    if (in_model.disagrees(comparison) != true) continue;
    add_problem(
        problems,
        remark("differs in the model",
               "Some regions take a clearly different time inside the model than on their own, so their gap "
               "may not carry over. See `in_model_us` in the regions view."));
  }
}

void add_uncaptured_share(const Run& run, std::vector<Problem>& problems) {
  constexpr double kLeastPercent = 1;
  constexpr double kWarningPercent = 10;
  constexpr std::size_t kNamedOps = 3;
  const bool is_expected = run.has_problem("not captured");
  const auto pass = std::ranges::find(run.kernel_profiles, "captured ops", &KernelProfile::name);
  if (pass == run.kernel_profiles.end() || pass->kernels.empty()) {
    if (is_expected)
      problems.push_back(
          remark("not captured",
                 "The share of the step that was not captured is unknown. It takes the whole-step "
                 "pass."));
    return;
  }
  std::vector<KernelTotal> ops = pass->kernels;
  std::ranges::sort(ops, std::greater{}, &KernelTotal::total_ns);
  double all_ns = 0;
  double outside_ns = 0;
  std::vector<std::string> names;
  for (const KernelTotal& op : ops) {
    all_ns += op.total_ns.value_or(0);
    if (op.kernel.name == "graphs") continue;  // All the ops within them
    outside_ns += op.total_ns.value_or(0);
    if (names.size() < kNamedOps) names.push_back(op.kernel.name);
  }
  if (outside_ns <= 0) return;
  const double percent = 100 * outside_ns / all_ns;
  if (percent < kLeastPercent && !is_expected) return;
  problems.push_back(
      {percent < kWarningPercent ? Severity::kInfo : Severity::kWarning, "not captured", 1,
       fmt::format(
           "{:.0f}% of the step's time in eager ops is outside every traced graph, and so in no region. "
           "The costliest: {}. TORCH_LOGS=graph_breaks says why.",
           percent, joined(names, ", "))});
}

void add_sweep_and_host_doubts(const Run& run, std::vector<Problem>& problems) {
  for (const Sweep& sweep : run.sweeps) {
    for (const SweepPoint& point : sweep.points)
      add_lack_of_times(point.series + " in sweep " + sweep.name, point.status, true, problems);
  }
  for (const HostProfile& profile : run.host_profiles)
    add_lack_of_times("Host time of " + profile.name, profile.status, true, problems);
}

std::vector<Problem> problems_of(const Run& run) {
  std::vector<Problem> problems = run.problems;
  if (run.fact("run", "capture") == "stopped") {
    add_problem(problems,
                warning("capture stopped",
                        "Capture was interrupted, so regions may be missing and calls too few. The same "
                        "command with --resume completes it."));
  }
  add_step_doubts(run, problems);
  add_uncaptured_share(run, problems);
  add_sweep_and_host_doubts(run, problems);
  const auto top_sm_mhz = top_sm_mhz_by_device(run);
  const auto by_region = run.measurements_by_region();
  for (const Region& region : run.regions) {
    const auto& measurements = by_region[&region - run.regions.data()];
    if (measurements.empty() && !region.measured_as) {
      add_problem(
          problems,
          warning("unmeasured",
                  "Some regions have no timings: the recording is still going on, was stopped, or had "
                  "no provider for them. `fusescope record --resume RUN` completes a stopped one."));
    }
    if (region.calls == 0 && !region.measured_as) {
      add_problem(
          problems,
          remark("outside the step",
                 "Some regions ran only outside the last captured step, so their calls and gap are 0."));
    }
    for (const Measurement* measurement : measurements) {
      add_measurement_doubts(*measurement, problems);
      add_clock_doubts(*measurement, top_sm_mhz.at(region.device), problems);
      if (region.origin == "thunder" && measurement->provider == kEager) {
        add_problem(problems,
                    remark("decomposed ops",
                           "On Thunder's regions, eager runs Thunder's decomposed ops one by one, which "
                           "takes far longer than the script's own ops. `--regions fx` times those."));
      }
    }
  }
  std::ranges::stable_sort(problems, {}, &Problem::severity);
  return problems;
}

}  // namespace

Table problems_view(const Run& run) {
  const std::vector<Problem> problems = problems_of(run);
  TableBuilder table("problems", problems);
  table.primary("severity", "Severity", "error, warning or info.", &Problem::severity);
  table.primary("kind", "Kind", "The kind of skipped, lost or doubtful data.", &Problem::kind);
  table.primary("count", "Count", Unit::kCount, "How often it happened.", &Problem::count);
  table.primary("message", "Message", "The cause and the remedy.", &Problem::message);
  table.detail("error", "Whole error", "The exception behind it, with its traceback.", &Problem::error);
  return table.take();
}

}  // namespace fusescope
