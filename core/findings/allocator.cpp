#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/strings.h"

namespace fusescope {

void find_allocator(Ledger& ledger) {
  const Delay delay = ledger.delay(Cause::kAllocator);
  if (!ledger.is_notable(delay.cost_ns)) return;
  std::optional<SourceLine> source = delay.source;
  bool frees = false;
  // What is freed has to be allocated again, so the line that frees is the one to change.
  for (const Delay& own : ledger.step().delays) {
    if (frees || own.cause != Cause::kAllocator || !contains(own.what.value_or(""), "Free")) continue;
    frees = true;
    source = own.source;
  }
  ledger.add({FindingKind::kAllocator,
              delay.cost_ns,
              source,
              {},
              fmt::format("{} for the driver to allocate {}memory{}, {}.", ledger.waits(delay.cost_ns),
                          frees ? "and free " : "", where_text(source), how_often(delay.count)),
              frees ? "Do not call torch.cuda.empty_cache() in the loop. If the script does not, memory is "
                      "nearly full: set "
                      "PYTORCH_ALLOC_CONF=expandable_segments:True, or use a smaller batch."
                    : "That is usual in the first steps. If it goes on, sizes keep growing: pad them to a "
                      "few fixed ones, and keep no tensors from step to step."});
}

}  // namespace fusescope
