#include "core/trace/step_profile.h"

#include <algorithm>

namespace fusescope {

KernelProfile failed_step_profile(const std::string& provider, const std::string& reason) {
  return {.name = "step " + provider,
          .context = std::string(kStepContext),
          .provider = provider,
          .status = reason};
}

KernelProfile step_profile(const Run& traced, const std::string& provider) {
  constexpr std::size_t kFewestSteps = 2;  // A single one may be the one that compiled.
  const auto step = std::ranges::min_element(traced.real_steps, {}, &RealStep::rank);
  if (step == traced.real_steps.end() || step->steps_ns.size() < kFewestSteps)
    return failed_step_profile(provider, "the script ended after too few steps. Let it run for 25");
  KernelProfile profile = failed_step_profile(provider, std::string(kStatusOk));
  profile.device = step->device;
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

KernelProfile regions_profile(const RealStep& step) {
  constexpr std::string_view kMark = "region ";
  KernelProfile profile{
      .name = "captured regions", .context = std::string(kCapturedContext), .device = step.device};
  for (const AnnotationTotal& own : step.annotations) {
    if (!own.name.starts_with(kMark) || own.device_ns <= 0) continue;
    profile.kernels.push_back({.kernel = {.name = own.name},
                               .region = own.name.substr(kMark.size()),
                               .count = static_cast<std::int64_t>(own.count),
                               .total_ns = own.device_ns});
  }
  return profile;
}

}  // namespace fusescope
