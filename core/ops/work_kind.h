#pragma once

#include <array>

#include "core/model/kernel_profile.h"

namespace fusescope {

inline constexpr std::array<std::string_view, 8> kWorkKinds{
    "fused", "matmul", "attention", "convolution", "communication", "copy", "other", "idle"};

// What a trace's call of a graph that Inductor compiled is called here.
inline constexpr std::string_view kGraphOp = "Inductor graph";

// From the op that launched it where that tells, and otherwise from the kernel's name.
[[nodiscard]] std::string_view work_kind(const Kernel& kernel, const std::string& op);
[[nodiscard]] inline std::string_view work_kind(const KernelTotal& total) {
  return work_kind(total.kernel, total.op.value_or(""));
}

[[nodiscard]] bool is_unaligned_matmul(std::string_view kernel);

}  // namespace fusescope
