#pragma once

#include <optional>
#include <string_view>

#include "core/model/real_step.h"

namespace fusescope {

// An op against what the hardware can do.
struct Roofline {
  std::optional<double> tflop_per_s;
  std::optional<double> gb_per_s;
  std::optional<double> peak_tflop_per_s;  // For its dtype, and for the units that its kernels use
  std::optional<double> limit_us;          // The longer of its FLOPs and its bytes at the peak
  std::optional<std::string_view> bound;
};

[[nodiscard]] Roofline roofline_of(const RealStep& step, const OpTotal& op);

// Whether its kind of work has FLOPs that count, be they known or not.
[[nodiscard]] bool is_arithmetic(const OpTotal& op);

struct StepRoofline {
  double device_us = 0;  // Of all ops. Those that overlap count each.
  std::optional<double> flops;
  std::optional<double> peak_percent;  // The share of the step that its FLOPs would take at the peak
  std::optional<double> limit_us;      // An op without a limit counts with its own time.
  // Shares of the ops' time
  std::optional<double> without_flops_percent;
  std::optional<double> without_limit_percent;
  std::optional<double> without_op_percent;
  std::optional<double> without_module_percent;  // Of forward and backward
};

[[nodiscard]] StepRoofline roofline_of(const RealStep& step);

}  // namespace fusescope
