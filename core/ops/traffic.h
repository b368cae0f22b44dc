#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ops/op.h"

// The byte model: distinct bytes read plus distinct bytes written. docs/method.md states it.
namespace fusescope {

struct Access {
  std::string tensor;
  bool write = false;
  TensorLayout view;
  // Set where only some of the view is touched, and data decides which: the most bytes that can be.
  std::optional<std::int64_t> at_most_bytes;
};

FUSESCOPE_DECLARE_JSON(Access);

// One entry for the reads of each buffer and one for its writes.
[[nodiscard]] std::vector<Traffic> traffic_of(const std::vector<Access>& accesses);

// What one ATen op touches when it runs on its own.
[[nodiscard]] std::vector<Access> accesses_of(const Op& op, const Layouts& layouts);

// The same for each launch of an op that is known to make several. Empty for other ops.
[[nodiscard]] std::vector<std::vector<Access>> accesses_by_launch(const Op& op, const Layouts& layouts);

}  // namespace fusescope
