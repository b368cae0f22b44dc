#include <fmt/core.h>

#include "core/findings/rules.h"

namespace fusescope {

void find_sync(Ledger& ledger) {
  const Delay delay = ledger.delay(Cause::kSync);
  if (!ledger.is_notable(delay.cost_ns)) return;
  ledger.add(
      {.kind = FindingKind::kSync,
       .worth_ns = delay.cost_ns,
       .source = delay.source,
       .module = delay.module,
       .text = fmt::format(
           "{} because the host waits for it {}, and then has nothing queued. The costliest wait is {}{}.",
           ledger.waits(delay.cost_ns), how_often(delay.count), delay.what.value_or("a call"),
           where_text(delay.source, delay.module)),
       .advice = "Keep values on the GPU: do not call .item(), print a tensor or branch on one in every "
                 "step. Add them "
                 "up there, and read them now and then."});
}

}  // namespace fusescope
