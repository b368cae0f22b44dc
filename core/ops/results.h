#pragma once

#include <string_view>

#include "core/ops/traced_op.h"

namespace fusescope {

// What a trace leaves out of an op: which of its arguments it reads and changes, and what it returns.
struct Effects {
  std::size_t inputs = 0;  // The leading arguments
  std::vector<std::size_t> changed;
  std::vector<TensorLayout> results;
};

// Takes an ATen name.
[[nodiscard]] bool has_known_effects(std::string_view name);

// Throws std::out_of_range for other ops, and if the trace lacks what is needed.
[[nodiscard]] Effects effects_of(const TracedOp& op);

}  // namespace fusescope
