#include "core/stats/quantile.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {

Table trials_view(const Run& run) {
  TableBuilder table("trials", run.trials);
  table.primary("kind", "Kind", "A whole FX graph, or an attention call.", &Trial::kind);
  table.primary("id", "Id", "From its structure. A plan names it so.", &Trial::subject);
  table.primary("candidate", "Candidate", "The provider or attention back end.", &Trial::candidate);
  table.primary("calls", "Calls", Unit::kCount, "Calls per step.", &Trial::calls);
  table.primary(
      "time_us", "Time", Unit::kMicroseconds,
      "One call, forward and backward: wall time of a graph, or warm device time of attention.",
      [](const Trial& trial) { return trial.status.ok() ? to_us(median(trial.samples_ns)) : std::nullopt; });
  table.primary("status", "Status", "ok, or the reason why there is no time.", &Trial::status);
  table.detail("what", "What", "Its size and place, or its arguments.", &Trial::description);
  return table.take();
}

}  // namespace fusescope
