#pragma once

#include <string>

#include "core/model/run.h"

// From a module to its ops, and from an op to its region.
namespace fusescope {

// The step with only the ops of that module and of those inside it.
[[nodiscard]] RealStep within_module(RealStep step, const std::string& path);

// The region that was cut from the op's line and pass, or null. Matmuls and attention are in none.
[[nodiscard]] const Region* region_of(const Run& run, const RealStep& step, const OpTotal& op);

}  // namespace fusescope
