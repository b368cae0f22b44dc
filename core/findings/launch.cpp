#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/quantity_text.h"

namespace fusescope {
namespace {

// With fewer, the trace is of a single call, and shows only what starting anything costs.
constexpr double kLeastLaunches = 16;

}  // namespace

void find_launch(Ledger& ledger) {
  const RealStep& step = ledger.step();
  const double ns = ledger.launch_ns();
  double launches = 0;
  double device_ns = 0;
  double replayed = 0;
  for (const OpTotal& op : step.ops) {
    launches += op.launches;
    device_ns += op.device_ns;
    if (op.op == kCudaGraphOp) replayed += op.launches;
  }
  if (!ledger.is_notable(ns) || launches < kLeastLaunches) return;
  const std::string each = time_text(device_ns / launches / 1e3);
  if (step.is_on_cpu()) {
    return ledger.add(
        {FindingKind::kLaunch,
         ns,
         {},
         {},
         fmt::format("Python and torch's dispatcher take {} around {:.0f} ops, which work for {} on average.",
                     ledger.per_step(ns), launches, each),
         step.compiler == "eager" ? "Use a larger batch, or torch.compile."
                                  : "Use a larger batch, or compile more of the step.",
         Switch::kCompile});
  }
  const bool has_graphs = 2 * replayed > launches;
  ledger.add(
      {FindingKind::kLaunch,
       ns,
       {},
       {},
       fmt::format("{} for the host to launch {:.0f} kernels, which run for {} on average.", ledger.waits(ns),
                   has_graphs ? launches - replayed : launches, each),
       has_graphs
           ? "The model already runs as CUDA graphs. Capture what is around it too, or use a larger batch."
           : "Replay them as CUDA graphs, with torch.compile(mode=\"reduce-overhead\"), or use a larger "
             "batch.",
       has_graphs ? std::nullopt : std::optional(Switch::kCudaGraphs)});
}

}  // namespace fusescope
