#include "core/analysis/step_figures.h"

#include <algorithm>

#include "core/analysis/kernel_label.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

// Takes "aten.mm.default" or "aten::mm".
std::string_view library_kind(std::string op) {
  if (const std::size_t colons = op.find("::"); colons != std::string::npos) op.replace(colons, 2, ".");
  if (contains_any(op, {"c10d", "nccl", "gloo", "record_param_comms"})) return "communication";
  const std::string_view name = op_name(op);
  if (!op.starts_with("aten.")) return {};
  if (contains(name, "attention")) return "attention";
  if (contains(name, "convolution")) return "convolution";
  const bool is_matmul = name.ends_with("mm") ||
                         is_one_of(name, {"matmul", "linear", "mv", "addmv", "dot", "_addmm_activation"});
  return is_matmul ? "matmul" : "";
}

}  // namespace

std::string_view work_kind(const KernelTotal& total) {
  const std::string name = lower_case(total.kernel.name);
  // Generated kernels are named after their ops, and so after anything.
  if (name.starts_with("triton_tem")) return contains(name, "attention") ? "attention" : "matmul";
  if (name.starts_with("triton_") || name.starts_with("cpp_fused") ||
      contains_any(name, {"nvfuser_", "cudacodegen::"})) {
    return contains(name, "nvfuser_matmul") ? "matmul" : "fused";
  }
  if (contains_any(name, {"nccl", "rccl", "cross_device_reduce"})) return "communication";
  if (const std::string_view kind = library_kind(total.op.value_or("")); !kind.empty()) return kind;
  if (contains_any(name, {"flash", "fmha", "sdpa", "attention", "attn", "cudnn::fusion::"}))
    return "attention";
  if (contains_any(name, {"convol", "conv2d", "conv3d", "_conv_", "fprop", "dgrad", "wgrad", "winograd",
                          "scudnn", "nchwtonhwc", "nhwctonchw"}))
    return "convolution";
  if (contains_any(name, {"gemm", "gemv", "nvjet", "cublas", "cijk_", "splitkreduce", "matmul"}))
    return "matmul";
  const bool is_copy = total.kernel.kind == "copy" || total.kernel.kind == "memset" ||
                       contains_any(name, {"copy_kernel", "memcpy"}) ||
                       is_one_of(name, {"aten.copy_.default", "aten.clone.default", "aten._to_copy.default"});
  return is_copy ? "copy" : "other";
}

double StepFigures::kind_us(std::string_view kind) const {
  const auto found = std::ranges::find(kinds, kind, &KindFigures::kind);
  return found == kinds.end() ? 0 : found->device_us;
}

std::vector<StepFigures> step_figures(const Run& run) {
  std::vector<StepFigures> steps;
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context == kCapturedContext) continue;
    const bool is_step = profile.context == kStepContext;
    StepFigures& step = steps.emplace_back(
        StepFigures{&profile, is_step ? profile.provider.value_or(profile.name) : profile.name});
    if (profile.status != kStatusOk) continue;
    for (const std::string_view kind : kWorkKinds) step.kinds.push_back({kind});
    for (const KernelTotal& total : profile.kernels) {
      KindFigures& kind = *std::ranges::find(step.kinds, work_kind(total), &KindFigures::kind);
      kind.device_us += total.total_ns.value_or(0) / 1000;
      kind.launches += total.count;
    }
    step.kinds.back().device_us = profile.idle_ns.value_or(0) / 1000;
    std::erase_if(step.kinds, [&](const KindFigures& kind) {
      return kind.kind == "idle" ? !profile.idle_ns : kind.launches == 0;
    });
    for (const KindFigures& kind : step.kinds) step.sum_us += kind.device_us;
    if (const auto step_ns = median(profile.steps_ns)) step.step_us = *step_ns / 1000;
    step.whole_us = is_step ? step.step_us : step.sum_us;
  }
  return steps;
}

}  // namespace fusescope
