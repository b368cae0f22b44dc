#include "core/regions/compare/whole_steps.h"

#include <algorithm>

namespace fusescope {

std::map<std::string, WholeStep> whole_steps(const Run& run) {
  std::map<std::string, WholeStep> steps;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == Context::kStep)
      steps[profile.provider.value_or("")] = {profile.status, profile.steps_ns, !profile.taken_by_others(),
                                              &profile};
  }
  const bool is_quiet = !run.has_problem(kUnsteadyStepProblem) && !run.has_problem(kBusyMachineProblem) &&
                        !run.has_problem(kSharedGpuProblem);
  // The ranks of a job take one time, so the first stands for all.
  const auto real = std::ranges::find(run.real_steps, StepOrigin::kLive, &RealStep::origin);
  if (real == run.real_steps.end()) return steps;
  const auto profile = std::ranges::find(run.kernel_profiles, Context::kTraced, &KernelProfile::context);
  steps["real step"] = {
      {}, real->steps_ns, is_quiet, profile == run.kernel_profiles.end() ? nullptr : &*profile};
  return steps;
}

}  // namespace fusescope
