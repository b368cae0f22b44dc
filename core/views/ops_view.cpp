#include <algorithm>

#include "core/ops/kernel_label.h"
#include "core/trace/module_tree.h"
#include "core/trace/roofline.h"
#include "core/views/step_columns.h"
#include "core/views/views.h"

// The real step's work: by op, by module and by annotation.
namespace fusescope {

Table ops_table(std::span<const RealStep> steps, std::size_t most_rows) {
  using Row = OfStep<OpTotal>;
  std::vector<Row> rows = rows_of_steps(steps, &RealStep::ops);
  rows.resize(std::min(rows.size(), most_rows));
  const auto of_roofline = [](auto member) {
    return [member](const Row& row) { return roofline_of(*row.step, *row.item).*member; };
  };
  TableBuilder table("ops", rows);
  add_step_columns(table, steps);
  table.primary("op", "Op", "The operator, or the compiled kernel.", of_item(&OpTotal::op));
  table.primary("phase", "Phase", "Where in the step it is launched.", of_item(&OpTotal::phase));
  table.primary("module", "Module", "The innermost module. Backward has that of its forward op.",
                of_item(&OpTotal::module));
  table.primary("source", "Source", "The innermost line outside torch.",
                [](const Row& row) { return source_text(row.item->source); });
  table.detail("kind", "Kind", "The kind of work, as in the steps view.", of_item(&OpTotal::kind));
  table.primary("count", "Count", Unit::kCount, "Calls per step.",
                [](const Row& row) { return count_cell(row.item->count); });
  table.primary("device_us", "Device", Unit::kMicroseconds, "The time of all those calls.",
                in_us(&OpTotal::device_ns));
  table.primary("limit_us", "Limit", Unit::kMicroseconds, "The least that the hardware's peaks allow.",
                of_roofline(&Roofline::limit_us));
  table.primary("bound", "Bound",
                "compute or memory, whichever takes longer at the peak; latency if both are tiny.",
                of_roofline(&Roofline::bound));
  table.detail("flops", "FLOPs", Unit::kCount, "Of all calls of a matmul, a convolution or attention.",
               of_item(&OpTotal::flops));
  table.detail("bytes", "Bytes", Unit::kBytes, "Modelled bytes of all calls.", of_item(&OpTotal::bytes));
  table.primary("tflop_per_s", "TFLOP/s", Unit::kRatio, "FLOPs over device time.",
                of_roofline(&Roofline::tflop_per_s));
  table.primary("gb_per_s", "GB/s", Unit::kGbPerS, "Bytes over device time.",
                of_roofline(&Roofline::gb_per_s));
  table.detail("peak_tflop_per_s", "Peak TFLOP/s", Unit::kRatio,
               "For its dtype. The ranks view says where peaks come from.",
               of_roofline(&Roofline::peak_tflop_per_s));
  table.primary("dtype", "Dtype", "Of its first floating-point tensor.", of_item(&OpTotal::dtype));
  table.primary("shapes", "Shapes", "Of its tensor arguments.", of_item(&OpTotal::shapes));
  table.detail("kernel", "Kernel", "Its costliest kernel.", [](const Row& row) {
    return row.item->kernels.empty() ? std::nullopt
                                     : std::optional(kernel_label(row.item->kernels.front().name));
  });
  table.detail("launches", "Launches", Unit::kCount, "Kernels, copies and memsets per step.",
               [](const Row& row) { return count_cell(row.item->launches); });
  table.detail("within", "Within", "The outermost op around it, its backward node, or the optimizer's step.",
               of_item(&OpTotal::within));
  table.detail("annotation", "Annotation", "The innermost record_function around it.",
               of_item(&OpTotal::annotation));
  return table.take();
}

Table ops_view(const Run& run) { return ops_table(run.real_steps, SIZE_MAX); }

Table modules_view(const Run& run) {
  using Row = ModuleFigures;
  std::vector<Row> rows;
  for (const RealStep& step : run.real_steps) std::ranges::move(module_tree(step), std::back_inserter(rows));
  TableBuilder table("modules", rows);
  add_step_columns(table, run.real_steps);
  table.primary("module", "Module", "Its path, or what the trace calls it.",
                [](const Row& row) { return row.module->path; });
  table.primary("class", "Class", "Its class, or `function` for work beside the modules.",
                [](const Row& row) { return row.module->class_name; });
  table.detail("parent", "Parent", "The module that holds it.",
               [](const Row& row) { return row.module->parent; });
  table.primary("depth", "Depth", Unit::kCount, "How many modules hold it.", &Row::depth);
  table.primary("calls", "Calls", Unit::kCount, "Per step. Unknown inside compiled code.",
                [](const Row& row) { return count_cell(row.module->calls); });
  table.primary("forward_us", "Forward", Unit::kMicroseconds, "Device time, children included.",
                &Row::forward_us);
  table.primary("backward_us", "Backward", Unit::kMicroseconds, "Device time, children included.",
                &Row::backward_us);
  table.detail("flops", "FLOPs", Unit::kCount, "Of forward and backward.", &Row::flops);
  table.primary("percent", "%", Unit::kPercent, "Forward and backward as a share of the step.",
                [](const Row& row) {
                  return row.step->step_ns() > 0
                             ? std::optional(1e5 * (row.forward_us + row.backward_us) / row.step->step_ns())
                             : std::nullopt;
                });
  return table.take();
}

Table annotations_view(const Run& run) {
  using Row = OfStep<AnnotationTotal>;
  const std::vector<Row> rows = rows_of_steps(run.real_steps, &RealStep::annotations);
  TableBuilder table("annotations", rows);
  add_step_columns(table, run.real_steps);
  table.primary("annotation", "Annotation", "The name given to record_function.",
                of_item(&AnnotationTotal::name));
  table.primary("count", "Count", Unit::kCount, "Per step.",
                [](const Row& row) { return count_cell(row.item->count); });
  table.primary("host_us", "Host", Unit::kMicroseconds, "Its length on the host, while it was traced.",
                in_us(&AnnotationTotal::host_ns));
  table.primary("device_us", "Device", Unit::kMicroseconds, "The work that is launched inside it.",
                in_us(&AnnotationTotal::device_ns));
  return table.take();
}

}  // namespace fusescope
