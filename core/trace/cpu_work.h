#pragma once

#include "core/trace/join.h"

namespace fusescope {

// On the CPU, the ops that compute take the place of kernels. Views, allocations and the ops that only call
// others are the host's overhead.
[[nodiscard]] std::vector<Work> cpu_work(const ScopeIndex& index);

}  // namespace fusescope
