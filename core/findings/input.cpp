#include <fmt/core.h>

#include "core/findings/rules.h"

namespace fusescope {

void find_input(Ledger& ledger) {
  const Delay delay = ledger.delay(Cause::kInput);
  const bool has_workers = delay.what == kLoadedByWorkers;
  // Taking a batch from workers costs something too. Loading without them is worth a word at a third of that.
  if (!ledger.is_notable((has_workers ? 1 : 3) * delay.cost_ns)) return;
  ledger.add(
      {FindingKind::kInput,
       delay.cost_ns,
       delay.source,
       {},
       fmt::format("{} for the DataLoader{}, {}.", ledger.waits(delay.cost_ns), where_text(delay.source),
                   has_workers ? "whose workers do not keep up" : "which loads in the main process"),
       has_workers ? "Raise num_workers if cores are free, or make each item cheaper, for example by "
                     "preparing it beforehand."
                   : "Set num_workers.",
       Switch::kLoaderWorkers});
}

}  // namespace fusescope
