#include "core/trace/step_profile.h"

#include <algorithm>
#include <map>

#include "core/model/strings.h"

namespace fusescope {

KernelProfile failed_step_profile(const std::string& provider, const std::string& reason) {
  return {.name = "step " + provider,
          .context = Context::kStep,
          .provider = provider,
          .status = Status::failed(reason)};
}

KernelProfile step_profile(const Run& traced, const std::string& provider) {
  constexpr std::size_t kFewestSteps = 2;  // A single one may be the one that compiled.
  const auto step = std::ranges::min_element(traced.real_steps, {}, &RealStep::rank);
  if (step == traced.real_steps.end() || step->steps_ns.size() < kFewestSteps)
    return failed_step_profile(provider, "the script ended after too few steps. Let it run for 25");
  KernelProfile profile{"step " + provider, Context::kStep, provider, step->device};
  profile.steps_ns = step->steps_ns;
  for (const KernelProfile& own : traced.kernel_profiles) {
    if (own.device != step->device || own.rank != step->rank) continue;
    profile.kernels = own.kernels;
    profile.idle_ns = own.idle_ns;
  }
  if (traced.has_problem(kBusyMachineProblem)) profile.core_wait_share = 1;
  if (traced.has_problem(kSharedGpuProblem)) profile.gpu_wait_share = 1;
  return profile;
}

std::vector<KernelProfile> captured_profiles(const RealStep& step) {
  constexpr std::string_view kMark = "fusescope/";  // Alone for a graph, and before the id of a region
  KernelProfile regions{.name = "captured regions", .context = Context::kCaptured, .device = step.device};
  KernelProfile ops{.name = "captured ops", .context = Context::kCaptured, .device = step.device};
  for (const AnnotationTotal& own : step.annotations) {
    if (!own.name.starts_with(kMark) || own.name == kMark || own.device_ns <= 0) continue;
    regions.kernels.push_back({.kernel = {.name = own.name},
                               .region = own.name.substr(kMark.size()),
                               .count = static_cast<std::int64_t>(own.count),
                               .total_ns = own.device_ns});
  }
  std::map<std::string, std::pair<double, double>> count_and_ns;
  for (const OpTotal& op : step.ops) {
    if (!op.op || (op.phase != Phase::kForward && op.phase != Phase::kBackward)) continue;
    const std::string within = op.within.value_or("");
    if (contains(within, "AccumulateGrad")) continue;
    const bool is_in_graph =
        op.compiled || op.annotation.value_or("").starts_with(kMark) || contains(within, "ThunderFunction");
    auto& [count, ns] = count_and_ns[is_in_graph ? "graphs" : *op.op];
    count += op.count;
    ns += op.device_ns;
  }
  for (const auto& [name, total] : count_and_ns) {
    ops.kernels.push_back({.kernel = {.name = name},
                           .op = name,
                           .count = static_cast<std::int64_t>(total.first),
                           .total_ns = total.second});
  }
  return {regions, ops};
}

}  // namespace fusescope
