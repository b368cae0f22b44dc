#include <fmt/core.h>

#include "core/findings/rules.h"

namespace fusescope {

void find_recompile(Ledger& ledger) {
  const Delay delay = ledger.delay(Cause::kCompile);
  const std::string advice =
      "If sizes vary, pad them to a few fixed ones, or compile with dynamic=True. If a Python number varies, "
      "make it a tensor.";
  const CompileEvent* event = ledger.compile_event(CompileKind::kRecompile);
  if (ledger.is_notable(delay.cost_ns)) {
    const std::optional<SourceLine> source = event != nullptr && event->source ? event->source : delay.source;
    const bool has_guard = event != nullptr && ledger.step().is_live();
    return ledger.add(
        {FindingKind::kRecompile,
         delay.cost_ns,
         source,
         {},
         fmt::format("{} while torch.compile compiles the code{}{}", ledger.waits(delay.cost_ns),
                     where_text(source), has_guard ? " again. " + event->reason : "."),
         has_guard ? advice : "If that was the first call, profile later steps. " + advice});
  }
  for (const CompileEvent& limit : ledger.step().compiles) {
    if (!limit.hit_limit) continue;
    // What the code would win if it were compiled is not known.
    return ledger.add({FindingKind::kRecompile,
                       std::nullopt,
                       limit.source,
                       {},
                       fmt::format("The code{} was compiled so often that it now runs eagerly. {}",
                                   where_text(limit.source), limit.reason),
                       advice});
  }
}

}  // namespace fusescope
