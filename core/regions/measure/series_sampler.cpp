#include "core/regions/measure/series_sampler.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <span>

#include "core/stats/verdict.h"

namespace fusescope {
namespace {

// Short blocks let drift in clocks and load fall on all workloads alike. Reading a block's records and the
// clocks costs as much as ten quick samples, so blocks grow once the least number of samples is in.
constexpr int kFirstBlockSamples = 5;
constexpr int kLaterBlockSamples = 10;

std::int64_t compilations_of(const Workload& workload) {
  return workload.compilations ? workload.compilations() : 0;
}

// The parts of one call become one sample, with a kernel time for each.
TimedCall merge_parts(const std::vector<TimedCall>& parts) {
  TimedCall call;
  for (const TimedCall& part : parts) {
    call.sample.duration_ns += part.sample.duration_ns;
    call.sample.kernel_ns.push_back(std::llround(part.sample.duration_ns));
  }
  return call;
}

std::vector<TimedCall> time_block(TimedDevice& device, CallTimer& timer, const SeriesDraft& draft,
                                  int samples) {
  const Workload& workload = *draft.workload;
  const std::string_view kind = draft.series.kind;
  std::vector<TimedCall> calls;
  std::vector<bool> compiled;
  for (int index = 0; index < samples; ++index) {
    const std::int64_t compilations = compilations_of(workload);
    workload.prepare_call();
    if (kind == kCold || kind == kColdParts) device.flush_cache();
    if (kind == kColdParts) {
      workload.run_parts(timer);
      calls.push_back(merge_parts(timer.collect()));
    } else {
      timer.begin();
      workload.run(draft.series.calls_per_sample);
      timer.end();
    }
    compiled.push_back(compilations_of(workload) != compilations);
  }
  if (kind != kColdParts) calls = timer.collect();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (compiled.at(index)) calls[index].sample.rejected = "code was compiled during the sample";
  }
  return calls;
}

void sample_block(TimedDevice& device, CallTimer& timer, SeriesDraft& draft, int samples) {
  if (draft.workload->announce) draft.workload->announce();
  // The other workloads have displaced this one's data and code.
  draft.workload->prepare_call();
  draft.workload->run(1);

  for (TimedCall& call : time_block(device, timer, draft, samples)) {
    call.sample.duration_ns /= static_cast<double>(draft.series.calls_per_sample);
    if (call.sample.issue_ns) *call.sample.issue_ns /= static_cast<double>(draft.series.calls_per_sample);
    draft.series.samples.push_back(std::move(call.sample));
    draft.launches.push_back(std::move(call.kernels));
  }
}

std::string_view reason_to_stop(const std::vector<SeriesDraft>& drafts, const SamplerOptions& options,
                                double floor_ns, bool out_of_time) {
  const std::int64_t samples = std::ssize(drafts.front().series.samples);
  if (samples < options.least_samples) return {};
  const auto precise = [&](const SeriesDraft& draft) {
    return is_precise(draft.series.valid_durations_ns(), options.precision, floor_ns);
  };
  if (std::ranges::all_of(drafts, precise)) return "precision";
  if (samples >= options.most_samples) return "count";
  return out_of_time ? "time" : "";
}

}  // namespace

void sample_in_rounds(TimedDevice& device, CallTimer& timer, std::vector<SeriesDraft>& drafts,
                      const SamplerOptions& options, double floor_ns) {
  const std::chrono::duration<double> cap(options.time_cap_s.value_or(device.default_time_cap_s()) *
                                          static_cast<double>(drafts.size()));
  const auto start = std::chrono::steady_clock::now();
  std::string_view stopped_on;
  for (std::int64_t round = 0; stopped_on.empty() && !drafts.empty(); ++round) {
    const bool has_least = std::ssize(drafts.front().series.samples) >= options.least_samples;
    const int samples = has_least ? kLaterBlockSamples : kFirstBlockSamples;
    for (std::size_t turn = 0; turn < drafts.size(); ++turn) {
      sample_block(device, timer, drafts[round % 2 == 0 ? turn : drafts.size() - 1 - turn], samples);
    }
    const std::optional<Clocks> clocks = device.read_clocks();
    for (SeriesDraft& draft : drafts) {
      for (Sample& sample : std::span(draft.series.samples).last(samples)) {
        sample.round = round;
        sample.clocks = clocks;
      }
    }
    stopped_on = reason_to_stop(drafts, options, floor_ns, std::chrono::steady_clock::now() - start > cap);
  }
  for (SeriesDraft& draft : drafts) draft.series.stopped_on = stopped_on;
}

}  // namespace fusescope
