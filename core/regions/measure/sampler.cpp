#include "core/regions/measure/sampler.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/model/error.h"
#include "core/regions/measure/attribution.h"
#include "core/regions/measure/core_wait.h"
#include "core/regions/measure/gpu_wait.h"
#include "core/regions/measure/series_sampler.h"

namespace fusescope {
namespace {

// Long enough that the wait at the end of a wall sample is about 1% of it.
constexpr double kWallSampleNs = 1e6;
constexpr double kMostCallsPerSample = 1000;
// A verdict rests on two cold medians. At 1% each, their intervals would swallow a difference of 3%.
constexpr double kVerdictPrecisionShare = 0.3;
constexpr double kVerdictTimeFactor = 1.5;

struct WarmUp {
  bool settled = false;
  std::int64_t calls_per_sample = 1;
};

WarmUp warm_up(TimedDevice& device, const Workload& workload, double cap_s) {
  constexpr std::size_t kSteadyBatches = 3;
  constexpr double kSteadySpread = 1.1;
  if (workload.announce) workload.announce();
  const auto timer = device.start_host_timer();
  const auto time_calls_ns = [&](std::int64_t calls) {
    workload.prepare_call();
    timer->begin();
    workload.run(calls);
    timer->end();
    return std::max(1.0, timer->collect().front().sample.duration_ns);
  };
  time_calls_ns(1);  // The first call may compile.

  WarmUp result;
  std::vector<double> call_ns;
  for (double spent_ns = 0; !result.settled && (call_ns.size() < kSteadyBatches || spent_ns < cap_s * 1e9);) {
    const double batch_ns = time_calls_ns(result.calls_per_sample);
    spent_ns += batch_ns;
    call_ns.push_back(batch_ns / static_cast<double>(result.calls_per_sample));
    // Fresh arguments are needed for each call, so such calls cannot run back to back.
    if (!workload.restore) {
      result.calls_per_sample =
          std::llround(std::clamp(kWallSampleNs / call_ns.back(), 1.0, kMostCallsPerSample));
    }
    if (call_ns.size() < kSteadyBatches) continue;
    const auto [least, most] = std::minmax_element(call_ns.end() - kSteadyBatches, call_ns.end());
    result.settled = *most <= kSteadySpread * *least;
  }
  return result;
}

std::vector<SeriesDraft> drafts_of(const std::vector<Workload>& workloads, std::string_view kind) {
  std::vector<SeriesDraft> drafts;
  drafts.reserve(workloads.size());
  for (const Workload& workload : workloads) drafts.push_back({&workload, {.kind = std::string(kind)}});
  return drafts;
}

struct Probe {
  double duration_ns = 0;
  double kernels = 0;
  bool was_rejected = false;
};

// One call of every workload, each at the least of some tries.
Probe probe_with(CallTimer& timer, const std::vector<Workload>& workloads, std::size_t tries) {
  for (const Workload& workload : workloads) {
    if (workload.announce) workload.announce();
    for (std::size_t call = 0; call < tries; ++call) {
      workload.prepare_call();
      timer.begin();
      workload.run(1);
      timer.end();
    }
  }
  const std::vector<TimedCall> calls = timer.collect();
  Probe probe{.was_rejected =
                  std::ranges::any_of(calls, [](const TimedCall& call) { return !!call.sample.rejected; })};
  for (std::size_t first = 0; first + tries <= calls.size(); first += tries) {
    const auto least = std::ranges::min(std::span(calls).subspan(first, tries), {},
                                        [](const TimedCall& call) { return call.sample.duration_ns; });
    probe.duration_ns += least.sample.duration_ns;
    probe.kernels += static_cast<double>(least.kernels.size());
  }
  return probe;
}

// Serial tracing adds about 2 us to every kernel, and gives those of a CUDA graph no times. Concurrent
// tracing adds 3% to some, and 10% to those of very many tiny blocks. Both only add, so where either may be
// the better, the lesser reading decides. A curve over sizes then has no step where the timer changes.
std::unique_ptr<CallTimer> start_timer_for(TimedDevice& device, const std::vector<Workload>& workloads) {
  constexpr double kShortKernelNs = 20e3;
  constexpr double kLongKernelNs = 150e3;
  constexpr std::size_t kTries = 5;
  auto timer = device.start_timer();
  if (!device.traces_kernels()) return timer;
  Probe concurrent = probe_with(*timer, workloads, 1);
  if (concurrent.duration_ns <= kShortKernelNs * concurrent.kernels) return timer;
  const bool is_long = concurrent.duration_ns > kLongKernelNs * concurrent.kernels;
  if (!is_long) concurrent = probe_with(*timer, workloads, kTries);
  timer.reset();
  timer = device.start_serial_timer();
  const Probe serial = probe_with(*timer, workloads, is_long ? 1 : kTries);
  if (!serial.was_rejected && (is_long || serial.duration_ns < concurrent.duration_ns)) return timer;
  timer.reset();
  return device.start_timer();
}

// A sample that launched anything else is not a sample of the same work.
std::vector<Kernel> keep_usual_launches(const std::vector<SeriesDraft*>& drafts) {
  const auto names_of = [](const std::vector<Kernel>& kernels) {
    std::string names;
    for (const Kernel& kernel : kernels) names += kernel.name.str() + '\n';
    return names;
  };
  std::map<std::string, int> votes;
  int most_votes = 0;
  std::vector<Kernel> usual;
  for (const SeriesDraft* draft : drafts) {
    for (std::size_t index = 0; index < draft->launches.size(); ++index) {
      if (draft->series.samples[index].rejected || ++votes[names_of(draft->launches[index])] <= most_votes)
        continue;
      ++most_votes;
      usual = draft->launches[index];
    }
  }
  for (SeriesDraft* draft : drafts) {
    for (std::size_t index = 0; index < draft->launches.size(); ++index) {
      auto& rejected = draft->series.samples[index].rejected;
      if (!rejected && names_of(draft->launches[index]) != names_of(usual)) {
        rejected = "the call launched other kernels than most calls";
      }
    }
  }
  return usual;
}

void attribute_kernels(TimedDevice& device, CallTimer& timer, const Workload& workload,
                       const SamplerOptions& options, Measurement& measurement) {
  attribute_by_name(measurement.kernels, workload.parts);
  if (!workload.run_parts) return;
  if (workload.announce) workload.announce();
  if (device.traces_kernels()) {
    workload.prepare_call();
    workload.run_parts(timer);
    return attribute_by_launch(measurement.kernels, workload.parts, timer.collect());
  }
  if (!device.can_flush()) return;
  std::vector<SeriesDraft> draft{{&workload, {.kind = std::string(kColdParts)}}};
  sample_in_rounds(device, timer, draft, options, device.info().floor_ns);
  measurement.kernels = parts_as_kernels(workload.parts);
  measurement.series.push_back(std::move(draft.front().series));
}

void add_counters(TimedDevice& device, const Workload& workload, Measurement& measurement) {
  if (workload.announce) workload.announce();
  const auto launches =
      static_cast<std::size_t>(std::ranges::count(measurement.kernels, "kernel", &Kernel::kind));
  try {
    const std::vector<std::int64_t> bytes = device.count_dram_bytes(workload, launches);
    if (bytes.size() != launches) throw MeasureError("the counters saw other kernels than the timer did");
    auto next = bytes.begin();
    for (Kernel& kernel : measurement.kernels) {
      if (kernel.kind == "kernel") kernel.measured_bytes = *next++;
    }
  } catch (const MeasureError& error) {
    measurement.counters_refused = error.what();
  }
}

void fail_if_mostly_rejected(Measurement& measurement) {
  for (const Series& series : measurement.series) {
    if (2 * series.valid_durations_ns().size() >= series.samples.size()) continue;
    const auto rejected =
        std::ranges::find_if(series.samples, [](const Sample& sample) { return !!sample.rejected; });
    measurement.status = Status::failed("most samples were invalid: " + *rejected->rejected);
  }
}

}  // namespace

std::vector<Measurement> sample(TimedDevice& device, const std::vector<Workload>& workloads,
                                const SamplerOptions& options) {
  const double floor_ns = device.info().floor_ns;
  const double cap_s = options.time_cap_s.value_or(device.default_time_cap_s());
  const auto is_wanted = [&](std::string_view kind) {
    return options.only.empty() || std::ranges::count(options.only, kind) > 0;
  };
  const CoreWait core_wait;
  GpuWait gpu_wait(device);
  const auto sample_series = [&](CallTimer& timer, std::vector<SeriesDraft>& drafts,
                                 const SamplerOptions& chosen) {
    sample_in_rounds(device, timer, drafts, chosen, floor_ns);
    gpu_wait.probe();
  };
  std::vector<Measurement> measurements(workloads.size());
  std::vector<SeriesDraft> wall = drafts_of(workloads, kWall);
  for (std::size_t index = 0; index < workloads.size(); ++index) {
    const WarmUp warm = warm_up(device, workloads[index], cap_s);
    measurements[index].settled = warm.settled;
    wall[index].series.calls_per_sample = warm.calls_per_sample;
  }
  if (is_wanted(kWall)) sample_series(*device.start_host_timer(), wall, options);

  auto timer = start_timer_for(device, workloads);
  std::vector<SeriesDraft> cold = drafts_of(workloads, kCold);
  std::vector<SeriesDraft> warm = drafts_of(workloads, kWarm);
  SamplerOptions cold_options = options;
  if (workloads.size() > 1 && options.only.empty()) {
    cold_options.precision *= kVerdictPrecisionShare;
    cold_options.time_cap_s = kVerdictTimeFactor * cap_s;
  }
  if (device.can_flush() && is_wanted(kCold)) sample_series(*timer, cold, cold_options);
  if (is_wanted(kWarm)) sample_series(*timer, warm, options);
  const std::optional<double> core_wait_share = core_wait.share();

  for (std::size_t index = 0; index < workloads.size(); ++index) {
    Measurement& measurement = measurements[index];
    measurement.core_wait_share = core_wait_share;
    measurement.gpu_wait_share = gpu_wait.share();
    measurement.kernels = keep_usual_launches({&cold[index], &warm[index]});
    for (auto* drafts : {&cold, &warm, &wall}) {
      Series& series = (*drafts)[index].series;
      if (!series.samples.empty()) measurement.series.push_back(std::move(series));
    }
    attribute_kernels(device, *timer, workloads[index], options, measurement);
    fail_if_mostly_rejected(measurement);
  }
  timer.reset();
  for (std::size_t index = 0; options.counters && index < workloads.size(); ++index) {
    add_counters(device, workloads[index], measurements[index]);
  }
  return measurements;
}

std::vector<double> time_copy(TimedDevice& device, std::int64_t bytes) {
  const std::optional<Workload> copy = bytes > 0 ? device.make_copy(bytes) : std::nullopt;
  if (!copy) return {};
  std::vector<SeriesDraft> draft{{&*copy, {.kind = std::string(kCold)}}};
  sample_in_rounds(device, *start_timer_for(device, {*copy}), draft,
                   {.most_samples = 10, .least_samples = 10}, 0);
  return draft.front().series.valid_durations_ns();
}

}  // namespace fusescope
