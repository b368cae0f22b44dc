#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "core/ops/layout.h"

namespace fusescope {

// One call of a traced op.
struct OpCost {
  std::optional<std::string> shapes;
  std::optional<std::string> dtype;  // Of its first tensor of floating-point numbers, or else of its first
  std::vector<Sizes> tensors;
  std::optional<double> flops;
  std::optional<double> least_flops;
  std::optional<double> bytes;
  SharedText byte_basis;
};

[[nodiscard]] OpCost cost_of(const Label& op);

}  // namespace fusescope
