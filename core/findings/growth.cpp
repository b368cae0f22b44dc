#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/quantity_text.h"

namespace fusescope {

void find_growth(Ledger& ledger) {
  if (!ledger.job() || !ledger.job()->growth || ledger.job()->leading != Activity::kTrain) return;
  const JobFigures& job = *ledger.job();
  if (!ledger.is_notable(job.growth->cost_ns)) return;
  const std::optional<SourceLine> kept = job.cost_of(Activity::kTrain, {Occasion::kRetainedGraph}).source;
  ledger.add_of_job(
      {FindingKind::kGrowth,
       job.growth->cost_ns,
       kept,
       {},
       fmt::format("The step keeps growing, from {} at step {} to {} at step {}. So far that has cost {}.{}",
                   ns_text(job.growth->first_ns), job.first_step(), ns_text(job.growth->last_ns),
                   job.last_step(), ledger.per_step(job.growth->cost_ns),
                   kept ? " The backward" + where_text(kept) + " has retain_graph=True." : ""),
       kept ? "If a tensor is carried from step to step, detach it, and take retain_graph out."
            : "Look for a list, tensor or graph that each step adds to, or for inputs that get longer. "
              "`fusescope diff` of two traces with different --from-step shows what grows."});
}

}  // namespace fusescope
