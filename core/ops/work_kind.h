#pragma once

#include "core/model/kernel_profile.h"
#include "core/model/real_step.h"

namespace fusescope {

// What a trace's call of a graph that Inductor compiled is called here.
inline constexpr std::string_view kGraphOp = "Inductor graph";

// From the op that launched it where that tells, and otherwise from the kernel's name.
[[nodiscard]] WorkKind work_kind(const Kernel& kernel, const std::string& op);
[[nodiscard]] inline WorkKind work_kind(const KernelTotal& total) {
  return work_kind(total.kernel, total.op.value_or(""));
}

[[nodiscard]] bool is_unaligned_matmul(std::string_view kernel);

}  // namespace fusescope
