#include "core/trace/step_figures.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {

Table steps_view(const Run& run) {
  struct Row {
    const StepFigures* step;
    const KindFigures* kind;
  };
  const std::vector<StepFigures> steps = step_figures(run);
  std::vector<Row> rows;
  for (const StepFigures& step : steps) {
    for (const KindFigures& kind : step.kinds) rows.push_back({&step, &kind});
    if (step.kinds.empty() && step.step_us) rows.push_back({&step, nullptr});  // Its ops could not be traced.
  }
  TableBuilder table("steps", rows);
  table.primary("provider", "Provider", "How the whole step was run, or the file that was imported.",
                [](const Row& row) { return row.step->title; });
  table.detail("context", "Context", "step: times are per step. imported: they are per file.",
               [](const Row& row) { return row.step->profile->context; });
  table.detail("device", "Device", "Where it ran.", [](const Row& row) { return row.step->profile->device; });
  table.detail("rank", "Rank", Unit::kCount, "The process, in a distributed job.",
               [](const Row& row) { return row.step->profile->rank; });
  table.primary(
      "kind", "Kind", "The kind of work. Idle is the time in which no kernel ran.",
      [](const Row& row) { return row.kind != nullptr ? std::optional(row.kind->kind) : std::nullopt; });
  table.primary(
      "device_us", "Device", Unit::kMicroseconds, "The time of all its launches.",
      [](const Row& row) { return row.kind != nullptr ? std::optional(row.kind->device_us) : std::nullopt; });
  table.primary("percent", "%", Unit::kPercent, "Its share of the step, or of the imported file.",
                [](const Row& row) {
                  return row.kind != nullptr && row.step->whole_us > 0
                             ? std::optional(100 * row.kind->device_us / *row.step->whole_us)
                             : std::nullopt;
                });
  table.primary("count", "Launches", Unit::kCount, "How many there were.", [](const Row& row) {
    return row.kind != nullptr && row.kind->launches > 0 ? std::optional(row.kind->launches) : std::nullopt;
  });
  table.primary("step_us", "Step", Unit::kMicroseconds, "The median elapsed time of a whole step.",
                [](const Row& row) { return row.step->step_us; });
  table.detail("steps", "Steps", Unit::kCount, "The steps behind that median.", [](const Row& row) {
    return row.step->step_us ? std::optional(row.step->profile->steps_ns.size()) : std::nullopt;
  });
  return table.take();
}

}  // namespace fusescope
