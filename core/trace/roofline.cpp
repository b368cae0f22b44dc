#include "core/trace/roofline.h"

#include <algorithm>

#include "core/ops/peaks.h"

namespace fusescope {
namespace {

// No kernel takes much less than this, whatever it does.
constexpr double kLatencyBoundUs = 5;

std::optional<double> peak_for(const RealStep& step, const OpTotal& op, double tflop_per_s) {
  if (!step.peaks || !op.dtype) return std::nullopt;
  const auto peak = [&](const std::string& dtype) {
    const auto found = step.peaks->tflop_per_s.find(dtype);
    return found == step.peaks->tflop_per_s.end() || found->second <= 0 ? std::nullopt
                                                                        : std::optional(found->second);
  };
  const bool is_tf32 =
      op.dtype == "float32" && peak("tf32") &&
      (tflop_per_s > peak("float32") || std::ranges::any_of(op.kernels, uses_tf32, &KernelShare::name));
  return peak(is_tf32 ? "tf32" : *op.dtype);
}

std::optional<double> percent_of(double part, double whole) {
  return whole > 0 ? std::optional(100 * part / whole) : std::nullopt;
}

}  // namespace

bool is_arithmetic(const OpTotal& op) {
  return op.kind == WorkKind::kMatmul || op.kind == WorkKind::kConvolution || op.kind == WorkKind::kAttention;
}

Roofline roofline_of(const RealStep& step, const OpTotal& op) {
  Roofline roofline;
  if (op.device_ns <= 0) return roofline;
  if (op.bytes) roofline.gb_per_s = *op.bytes / op.device_ns;
  if (op.flops) {
    roofline.tflop_per_s = *op.flops / op.device_ns / 1e3;
    roofline.peak_tflop_per_s = peak_for(step, op, op.least_flops.value_or(*op.flops) / op.device_ns / 1e3);
  }
  // A copy to or from the host goes at the pace of the bus, not of the memory.
  const bool crosses_bus = std::ranges::any_of(op.kernels, [](const KernelShare& kernel) {
    return kernel.name.starts_with("Memcpy") && !kernel.name.starts_with("Memcpy DtoD");
  });
  const bool has_memory_limit = op.bytes && step.peaks && step.peaks->gb_per_s > 0 && !crosses_bus;
  if (is_arithmetic(op) ? !roofline.peak_tflop_per_s : !has_memory_limit) return roofline;
  const double compute_us =
      roofline.peak_tflop_per_s ? op.least_flops.value_or(*op.flops) / *roofline.peak_tflop_per_s / 1e6 : 0;
  const double memory_us = has_memory_limit ? *op.bytes / *step.peaks->gb_per_s / 1e3 : 0;
  roofline.limit_us = std::max(compute_us, memory_us);
  const bool is_tiny =
      *roofline.limit_us < op.device_ns / 2e3 && *roofline.limit_us < kLatencyBoundUs / 2 * op.launches;
  roofline.bound = is_tiny ? "latency" : compute_us > memory_us ? "compute" : "memory";
  return roofline;
}

StepRoofline roofline_of(const RealStep& step) {
  StepRoofline whole;
  std::optional<double> at_peak_us;
  double without_flops_us = 0;
  double without_limit_us = 0;
  double without_op_us = 0;
  double without_module_us = 0;
  double model_us = 0;
  for (const OpTotal& op : step.ops) {
    const Roofline own = roofline_of(step, op);
    const double device_us = op.device_ns / 1e3;
    whole.device_us += device_us;
    if (op.flops) whole.flops = whole.flops.value_or(0) + *op.flops;
    if (own.peak_tflop_per_s) at_peak_us = at_peak_us.value_or(0) + *op.flops / *own.peak_tflop_per_s / 1e6;
    // An op whose data is in the cache can beat the memory's peak.
    if (own.limit_us) whole.limit_us = whole.limit_us.value_or(0) + std::min(*own.limit_us, device_us);
    if (!own.limit_us) without_limit_us += device_us;
    if (is_arithmetic(op) && !op.flops) without_flops_us += device_us;
    if (!op.op) without_op_us += device_us;
    if (op.phase != Phase::kForward && op.phase != Phase::kBackward) continue;
    model_us += device_us;
    if (!op.module) without_module_us += device_us;
  }
  if (whole.limit_us) *whole.limit_us += without_limit_us;
  if (at_peak_us) whole.peak_percent = percent_of(*at_peak_us, step.step_ns() / 1e3);
  whole.without_flops_percent = percent_of(without_flops_us, whole.device_us);
  whole.without_limit_percent = percent_of(without_limit_us, whole.device_us);
  whole.without_op_percent = percent_of(without_op_us, whole.device_us);
  whole.without_module_percent = percent_of(without_module_us, model_us);
  return whole;
}

}  // namespace fusescope
