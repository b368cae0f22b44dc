#pragma once

#include <vector>

#include "core/model/real_step.h"

namespace fusescope {

// With its children included.
struct ModuleFigures {
  const RealStep* step = nullptr;
  const TracedModule* module = nullptr;
  std::int64_t depth = 0;
  double forward_us = 0;
  double backward_us = 0;
  std::optional<double> flops;  // Unknown if those of any matmul, convolution or attention in it are
};

// Each module before its children. Those that were neither called nor given any work are left out.
[[nodiscard]] std::vector<ModuleFigures> module_tree(const RealStep& step);

}  // namespace fusescope
