#pragma once

#include <string>

#include "core/model/run.h"

namespace fusescope {

// What a traced start of the script has found, as its step under that provider.
[[nodiscard]] KernelProfile step_profile(const Run& traced, const std::string& provider);

[[nodiscard]] KernelProfile failed_step_profile(const std::string& provider, const std::string& reason);

// Of a step with marks around its graphs and regions: the time of each region, and of the ops outside graphs.
[[nodiscard]] std::vector<KernelProfile> captured_profiles(const RealStep& step);

}  // namespace fusescope
