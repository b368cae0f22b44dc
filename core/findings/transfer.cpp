#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/strings.h"

namespace fusescope {

void find_transfer(Ledger& ledger) {
  const Delay delay = ledger.delay(Cause::kTransfer);
  if (!ledger.is_notable(delay.cost_ns)) return;
  const Ops copies = ledger.ops([](const OpTotal& op) {
    return contains(op.kernels.front().name, "HtoD") && contains(op.kernels.front().name, "Pageable");
  });
  ledger.claim(copies, 0);
  ledger.add({FindingKind::kTransfer, delay.cost_ns, delay.source, delay.module,
              fmt::format("Copies to the GPU{}{} cost {}, since the host waits for each.",
                          copies.empty() ? "" : " from pageable memory",
                          where_text(delay.source, delay.module), ledger.per_step(delay.cost_ns)),
              "Keep what does not change on the GPU. For the rest, use pinned memory (pin_memory=True) and "
              "copy with non_blocking=True."});
}

}  // namespace fusescope
