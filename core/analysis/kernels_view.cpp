#include "core/analysis/kernel_columns.h"
#include "core/analysis/kernel_figures.h"
#include "core/analysis/kernel_label.h"
#include "core/analysis/views.h"

namespace fusescope {
namespace {

using Row = KernelFigures;

std::optional<std::string> note_on(const Row& row) {
  if (row.bandwidth.bytes) return row.bandwidth.note;
  return "no bytes: the provider does not say which tensors this launch touches";
}

}  // namespace

Table kernels_view(const Run& run) {
  const std::vector<Row> rows = kernel_figures(run);
  TableBuilder table("kernels", rows);
  table.primary("region", "Region", Unit::kText, "The region's id.",
                [](const Row& row) { return row.region->id; });
  table.detail("device", "Device", Unit::kText, "Where it ran.",
               [](const Row& row) { return row.region->device; });
  table.primary("provider", "Provider", Unit::kText, "Who launched the kernel.",
                [](const Row& row) { return row.measurement->provider; });
  table.primary("label", "Kernel", Unit::kText, "The kernel's name without namespaces and arguments.",
                [](const Row& row) { return kernel_label(row.kernel->name); });
  table.detail("segment", "Segment", Unit::kText,
               "The piece of the provider's own partition that launched it.", of_kernel(&Kernel::segment));
  table.detail("context", "Context", Unit::kText, "isolated: the region ran on its own, with a cold cache.",
               [](const Row&) { return "isolated"; });
  table.primary("count", "Count", Unit::kCount, "Launches per call.", &Row::count);
  table.primary("total_us", "Total us", Unit::kMicroseconds, "The median time of all its launches in a call.",
                &Row::total_us);
  table.detail("median_us", "Median us", Unit::kMicroseconds, "The median time of one launch.",
               &Row::median_us);
  add_bandwidth_columns(table);
  table.primary(
      "measured_bytes", "DRAM bytes (measured)", Unit::kBytes,
      "Bytes that hardware counters saw go to and from DRAM in one launch. Needs record --counters.",
      of_kernel(&Kernel::measured_bytes));
  add_launch_columns(table);
  table.detail("config", "Config", Unit::kText, "The autotuning configuration of a Triton kernel.",
               of_kernel(&Kernel::config));
  table.primary("note", "Note", Unit::kText, "Why the bandwidth needs care.", note_on);
  table.detail("kernel", "Full name", Unit::kText, "The full demangled name.", of_kernel(&Kernel::name));
  return table.take();
}

}  // namespace fusescope
