#pragma once

#include <string>

#include "core/model/run.h"

namespace fusescope {

// What a traced start of the script has found, as its step under that provider.
[[nodiscard]] KernelProfile step_profile(const Run& traced, const std::string& provider);

[[nodiscard]] KernelProfile failed_step_profile(const std::string& provider, const std::string& reason);

// Of a step in which each piece of a region had an annotation with its id.
[[nodiscard]] KernelProfile regions_profile(const RealStep& step);

}  // namespace fusescope
