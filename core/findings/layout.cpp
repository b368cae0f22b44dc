#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

double converting_ns(const OpTotal& op) {
  double ns = 0;
  for (const KernelShare& kernel : op.kernels)
    ns += contains_any(lower_case(kernel.name), {"nchwtonhwc", "nhwctonchw", "tensortransformgeneric"})
              ? kernel.device_ns
              : 0;
  return ns;
}

}  // namespace

void find_layout(Ledger& ledger) {
  const Ops ops = ledger.ops([](const OpTotal& op) { return converting_ns(op) > 0; });
  double ns = 0;
  for (const OpTotal* op : ops) ns += converting_ns(*op);
  if (!ledger.is_notable(ns)) return;
  ledger.add({.kind = FindingKind::kLayout,
              .text = fmt::format("Convolutions convert their tensors between NCHW and NHWC, which takes {}.",
                                  ledger.per_step(ns)),
              .advice = "Convert the model and its inputs once, with .to(memory_format=torch.channels_last).",
              .remedy = Switch::kChannelsLast},
             ops, ledger.claim(ops, ns));
}

}  // namespace fusescope
