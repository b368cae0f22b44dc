#include "core/ops/kernel_label.h"
#include "core/regions/compare/comparison.h"
#include "core/views/kernel_columns.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

struct ConfigRow {
  const Measurement* measurement = nullptr;
  const Kernel* kernel = nullptr;
  bool chosen = false;
  std::optional<double> median_us;
  Bandwidth bandwidth;
};

std::vector<ConfigRow> rows_of(const Run& run) {
  std::vector<ConfigRow> rows;
  for (const Comparison& comparison : compare_regions(run)) {
    for (const Measurement* measurement : comparison.measurements) {
      for (const Candidate& candidate : measurement->candidates) {
        ConfigRow row{measurement, &candidate.kernel, candidate.chosen, to_us(median(candidate.samples_ns))};
        row.bandwidth = bandwidth_of(run, comparison.device, candidate.kernel.traffic, row.median_us, true);
        rows.push_back(std::move(row));
      }
    }
  }
  return rows;
}

}  // namespace

Table configs_view(const Run& run) {
  const std::vector<ConfigRow> rows = rows_of(run);
  TableBuilder table("configs", rows);
  table.primary("region", "Region", "The region's id.",
                [](const ConfigRow& row) { return row.measurement->region; });
  table.detail("provider", "Provider", "Who compiled the kernel.",
               [](const ConfigRow& row) { return row.measurement->provider; });
  table.primary("label", "Kernel", "The Triton kernel.",
                [](const ConfigRow& row) { return kernel_label(row.kernel->name); });
  table.detail("segment", "Segment", "The kernel's segment.", of_kernel(&Kernel::segment));
  table.primary("config", "Config", "One of the autotuner's candidates.", of_kernel(&Kernel::config));
  table.primary("chosen", "Chosen", "Whether Inductor chose it.", &ConfigRow::chosen);
  table.primary("median_us", "Median", Unit::kMicroseconds,
                "The kernel's median time with this candidate, within a cold call of the region.",
                &ConfigRow::median_us);
  add_bandwidth_columns(table);
  add_launch_columns(table);
  return table.take();
}

}  // namespace fusescope
