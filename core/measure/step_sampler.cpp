#include "core/measure/step_sampler.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "core/measure/core_wait.h"
#include "core/measure/gpu_wait.h"
#include "core/model/error.h"
#include "core/stats/quantile.h"
#include "core/trace/matching.h"

namespace fusescope {
namespace {

// Traced and untraced calls take turns, so that a drift in the clocks falls on both.
constexpr int kRounds = 4;
constexpr double kBlockNs = 1e8;
constexpr double kMostCallsPerBlock = 5;
constexpr int kPartPasses = 5;

void time_calls(CallTimer& timer, const Workload& workload, int calls, std::vector<TimedCall>& timed) {
  if (workload.announce) workload.announce();
  for (int call = 0; call < calls; ++call) {
    const std::int64_t compilations = workload.compilations ? workload.compilations() : 0;
    workload.prepare_call();
    timer.begin();
    workload.run(1);
    timer.end();
    TimedCall& last = timed.emplace_back(std::move(timer.collect().at(0)));
    if (workload.compilations && workload.compilations() != compilations)
      last.sample.rejected = "code was compiled during the step";
  }
}

// Empty if the pass did not mark the parts that the workload lists.
std::vector<TimedCall> time_parts(CallTimer& timer, const Workload& workload) {
  if (workload.announce) workload.announce();
  workload.prepare_call();
  workload.run_parts(timer);
  std::vector<TimedCall> parts = timer.collect();
  const bool is_valid =
      parts.size() == workload.parts.size() &&
      std::ranges::none_of(parts, [](const TimedCall& part) { return !!part.sample.rejected; });
  return is_valid ? parts : std::vector<TimedCall>{};
}

// `samples_ns` has the times of each launch. Launches with one name, op and region become one total.
std::vector<KernelTotal> add_up(std::vector<KernelTotal> launches,
                                const std::vector<std::vector<double>>& samples_ns) {
  std::vector<KernelTotal> totals;
  std::vector<std::vector<double>> medians_ns;
  std::map<std::tuple<std::string, std::optional<std::string>, std::optional<std::string>>, std::size_t>
      positions;
  for (std::size_t index = 0; index < launches.size(); ++index) {
    KernelTotal& launch = launches[index];
    const auto [known, is_new] =
        positions.try_emplace({launch.kernel.name, launch.op, launch.region}, totals.size());
    if (is_new) {
      totals.push_back(std::move(launch));
      medians_ns.emplace_back();
    } else if (totals[known->second].kernel.grid != launch.kernel.grid) {
      totals[known->second].kernel.grid.reset();
    }
    medians_ns[known->second].push_back(*median(samples_ns[index]));
  }
  for (std::size_t index = 0; index < totals.size(); ++index) {
    totals[index].count = std::ssize(medians_ns[index]);
    totals[index].total_ns = std::accumulate(medians_ns[index].begin(), medians_ns[index].end(), 0.0);
    totals[index].median_ns = median(medians_ns[index]);
  }
  return totals;
}

void name_ops(std::vector<KernelTotal>& launches, const Workload& workload,
              const std::vector<TimedCall>& parts) {
  std::vector<std::string> watched;
  std::vector<std::string> ops;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    for (const Kernel& kernel : parts[index].kernels) {
      watched.push_back(launch_key(kernel));
      ops.push_back(workload.parts[index].name);
    }
  }
  std::vector<std::string> unwatched;
  unwatched.reserve(launches.size());
  for (const KernelTotal& launch : launches) unwatched.push_back(launch_key(launch.kernel));
  const auto matches = match_by_order(unwatched, watched);
  for (std::size_t index = 0; index < launches.size(); ++index) {
    if (matches[index]) launches[index].op = ops[*matches[index]];
  }
}

struct Draft {
  int calls_per_block = 1;
  std::vector<TimedCall> untraced;
  std::vector<TimedCall> traced;
};

// Leaves the valid calls that launched what most of them did. Throws MeasureError if they are few.
void keep_usual(std::vector<TimedCall>& calls) {
  const auto alike = [](const TimedCall& left, const TimedCall& right) {
    return !left.sample.rejected && !right.sample.rejected &&
           std::ranges::equal(left.kernels, right.kernels, {}, &Kernel::name, &Kernel::name);
  };
  const TimedCall usual = *std::ranges::max_element(calls, {}, [&](const TimedCall& call) {
    return std::ranges::count_if(calls, [&](const TimedCall& other) { return alike(call, other); });
  });
  const std::string reason = calls.front().sample.rejected.value_or("it launches other kernels each time");
  const std::size_t all = calls.size();
  std::erase_if(calls, [&](const TimedCall& call) { return !alike(call, usual); });
  if (2 * calls.size() < all) throw MeasureError("most of its samples were invalid: " + reason);
}

// Returns the time in which any kernel ran.
double add_traced_kernels(TimedDevice& device, const Workload& workload, std::vector<TimedCall>& traced,
                          KernelProfile& profile) {
  keep_usual(traced);
  std::vector<KernelTotal> launches;
  for (const Kernel& kernel : traced.front().kernels) launches.push_back({.kernel = kernel});
  std::vector<std::vector<double>> samples_ns(launches.size());
  std::vector<double> busy_ns;
  for (const TimedCall& call : traced) {
    busy_ns.push_back(call.sample.busy_ns.value_or(call.sample.duration_ns));
    for (std::size_t index = 0; index < launches.size(); ++index)
      samples_ns[index].push_back(static_cast<double>(call.sample.kernel_ns[index]));
  }
  if (workload.run_parts) name_ops(launches, workload, time_parts(*device.start_timer(), workload));
  profile.kernels = add_up(std::move(launches), samples_ns);
  return *median(busy_ns);
}

KernelProfile profile_of(TimedDevice& device, const Workload& workload, Draft& draft) {
  KernelProfile profile{.context = std::string(kStepContext)};
  try {
    keep_usual(draft.untraced);
    double busy_ns = 0;
    if (device.traces_kernels()) {
      busy_ns = add_traced_kernels(device, workload, draft.traced, profile);
    } else if (workload.run_parts) {
      profile.kernels = profile_parts(device, workload);
      for (const KernelTotal& total : profile.kernels) busy_ns += *total.total_ns;
    }
    for (const TimedCall& call : draft.untraced) profile.steps_ns.push_back(call.sample.duration_ns);
    if (!profile.kernels.empty()) profile.idle_ns = std::max(0.0, *median(profile.steps_ns) - busy_ns);
  } catch (const MeasureError& error) {
    profile.status = error.what();
  }
  return profile;
}

}  // namespace

std::vector<KernelProfile> profile_steps(TimedDevice& device, const std::vector<Workload>& workloads) {
  const CoreWait core_wait;
  GpuWait gpu_wait(device);
  std::vector<Draft> drafts(workloads.size());
  for (std::size_t index = 0; index < workloads.size(); ++index) {
    std::vector<TimedCall> warm_up;
    time_calls(*device.start_host_timer(), workloads[index], 2, warm_up);
    drafts[index].calls_per_block =
        static_cast<int>(std::clamp(kBlockNs / warm_up.back().sample.duration_ns, 2.0, kMostCallsPerBlock));
  }
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t turn = 0; turn < workloads.size(); ++turn) {
      const std::size_t index = round % 2 == 0 ? turn : workloads.size() - 1 - turn;
      Draft& draft = drafts[index];
      time_calls(*device.start_host_timer(), workloads[index], draft.calls_per_block, draft.untraced);
      if (device.traces_kernels()) time_calls(*device.start_timer(), workloads[index], 2, draft.traced);
      gpu_wait.probe();
    }
  }
  std::vector<KernelProfile> profiles;
  profiles.reserve(workloads.size());
  for (std::size_t index = 0; index < workloads.size(); ++index)
    profiles.push_back(profile_of(device, workloads[index], drafts[index]));
  for (KernelProfile& profile : profiles) {
    profile.core_wait_share = core_wait.share();
    profile.gpu_wait_share = gpu_wait.share();
  }
  return profiles;
}

std::vector<KernelTotal> profile_parts(TimedDevice& device, const Workload& workload) {
  const auto timer = device.start_timer();
  std::vector<std::vector<double>> samples_ns(workload.parts.size());
  for (int pass = 0; pass < kPartPasses; ++pass) {
    const std::vector<TimedCall> parts = time_parts(*timer, workload);
    for (std::size_t index = 0; index < parts.size(); ++index)
      samples_ns[index].push_back(parts[index].sample.duration_ns);
  }
  if (samples_ns.empty() || 2 * samples_ns.front().size() < kPartPasses) return {};
  std::vector<KernelTotal> launches;
  for (const Part& part : workload.parts) {
    KernelTotal& launch = launches.emplace_back(KernelTotal{.kernel = {part.name, "host"}});
    (part.segment.empty() ? launch.op : launch.region) = part.segment.empty() ? part.name : part.segment;
  }
  return add_up(std::move(launches), samples_ns);
}

}  // namespace fusescope
