#include <fmt/core.h>

#include <algorithm>

#include "core/findings/rules.h"
#include "core/model/strings.h"
#include "core/ops/peaks.h"

namespace fusescope {
namespace {

bool lacks_tensor_cores(const OpTotal& op) {
  const std::string kernel = lower_case(op.kernels.front().name);
  if ((op.kind != WorkKind::kMatmul && op.kind != WorkKind::kConvolution) || uses_tf32(kernel) ||
      op.dtype.value_or("float32") != "float32")
    return false;
  // Where the trace has no dtype, the kernel's name has to say it.
  return contains_any(kernel, {"sgemm", "scudnn", "ffma", "f32f32_f32f32"}) ||
         (contains(kernel, "_engine<float") && contains(kernel, "cudnn"));
}

}  // namespace

void find_precision(Ledger& ledger) {
  const RealStep& step = ledger.step();
  if (step.is_on_cpu() || !step.peaks) return;
  const auto& peaks = step.peaks->tflop_per_s;
  const char* narrow = peaks.contains("bfloat16") ? "bfloat16" : "float16";
  if (!peaks.contains(narrow) || !peaks.contains("float32") || peaks.at(narrow) < 2 * peaks.at("float32"))
    return;
  const Ops ops = ledger.ops(lacks_tensor_cores);
  double saved_ns = 0;
  for (const OpTotal* op : ops) {
    const double memory_ns =
        op->bytes && step.peaks->gb_per_s > 0 ? *op->bytes / 2 / *step.peaks->gb_per_s : 0;
    const double least_ns = std::max(
        {op->device_ns * peaks.at("float32") / peaks.at(narrow), memory_ns, kLeastMatmulNs * op->launches});
    saved_ns += std::max(0.0, op->device_ns - least_ns);
  }
  if (!ledger.is_notable(saved_ns)) return;
  ledger.add(
      {.kind = FindingKind::kPrecision,
       .text = fmt::format("Matmuls and convolutions in float32 use no tensor cores, and take {}{}.",
                           ledger.per_step(device_ns_of(ops)),
                           ops.front()->source || ops.front()->module
                               ? ", above all" + where_text(ops.front()->source, ops.front()->module)
                               : ""),
       .advice = fmt::format("Run forward under torch.autocast(\"cuda\", torch.{}){}.", narrow,
                             peaks.contains("tf32")
                                 ? ", or win most of that with torch.set_float32_matmul_precision(\"high\")"
                                 : ", with a GradScaler"),
       .remedy = Switch::kAutocast,
       .changes_results = true},
      ops, ledger.claim(ops, saved_ns));
}

}  // namespace fusescope
