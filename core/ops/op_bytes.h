#pragma once

#include <optional>
#include <string>

namespace fusescope {

// An op as torch.profiler records it. The three lists are JSON, and empty without record_shapes.
struct TracedOp {
  std::string name;
  std::string shapes;
  std::string strides;
  std::string types;
  std::string gigabytes;  // Inductor's own estimate
  std::string config;

  auto operator<=>(const TracedOp&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct OpBytes {
  double bytes = 0;
  std::string basis;
};

// Whether op_bytes() could make use of its shapes.
[[nodiscard]] bool has_byte_rule(const std::string& op);
// What the op's kernel touches, if it launches only one.
[[nodiscard]] std::optional<OpBytes> op_bytes(const TracedOp& op);

}  // namespace fusescope
