#include "core/ops/kernel_label.h"
#include "core/regions/compare/comparison.h"
#include "core/regions/compare/kernel_figures.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

struct TrafficRow : Traffic {
  std::string region;
  std::optional<std::string> provider;
  std::optional<std::string> label;
  std::optional<std::string> segment;
};

std::vector<TrafficRow> traffic_rows(const Run& run) {
  std::vector<TrafficRow> rows;
  for (const Comparison& comparison : compare_regions(run)) {
    for (const Traffic& traffic : comparison.region->traffic)
      rows.push_back({traffic, comparison.region->id});
  }
  for (const KernelFigures& figures : kernel_figures(run)) {
    for (const Traffic& traffic : figures.kernel->traffic) {
      rows.push_back({traffic, figures.region->id, figures.measurement->provider,
                      kernel_label(figures.kernel->name), figures.kernel->segment});
    }
  }
  return rows;
}

}  // namespace

Table traffic_view(const Run& run) {
  const std::vector<TrafficRow> rows = traffic_rows(run);
  TableBuilder table("traffic", rows);
  table.primary("region", "Region", "The region's id.", &TrafficRow::region);
  table.primary("provider", "Provider", "Empty in the rows of the region as a whole.", &TrafficRow::provider);
  table.primary("label", "Kernel", "Empty in the rows of the region as a whole.", &TrafficRow::label);
  table.detail("segment", "Segment", "The kernel's segment.", &TrafficRow::segment);
  table.primary("tensor", "Tensor", "The names of the tensors that share one buffer.", &TrafficRow::tensor);
  table.primary("access", "Access", "Read or write. An update in place has a row for each.",
                &TrafficRow::access);
  table.primary("bytes", "Bytes", Unit::kBytes, "The distinct bytes touched.", &TrafficRow::bytes);
  table.primary("low_bytes", "Bytes, least", Unit::kBytes, "Below Bytes where the addresses depend on data.",
                &TrafficRow::low_bytes);
  table.primary("layout", "Views", "The dtype, shape and strides of each view that is touched.",
                &TrafficRow::layout);
  return table.take();
}

}  // namespace fusescope
