#include "core/regions/compare/segment_figures.h"

#include <algorithm>
#include <map>

#include "core/ops/kernel_label.h"
#include "core/regions/compare/comparison.h"
#include "core/regions/compare/kernel_figures.h"

namespace fusescope {
namespace {

void add_kernels(const Run& run, const Region& region, const Measurement& measurement,
                 GraphFigures& figures) {
  const std::vector<KernelFigures> kernels = kernel_figures(run, region, measurement);
  // On the CPU a library call is not timed, and on a GPU it may have launched a kernel that was not joined.
  const bool is_complete =
      region.device != "cpu" && std::ranges::all_of(kernels, [&](const KernelFigures& kernel) {
        return std::ranges::count(figures.graph->segments, kernel.kernel->segment, &Segment::id) > 0;
      });
  for (SegmentFigures& segment : figures.segments) {
    std::vector<Traffic> traffic;
    bool has_all_bytes = true;
    if (is_complete) segment.device_us = 0;
    for (const KernelFigures& kernel : kernels) {
      if (kernel.kernel->segment != segment.segment->id || !kernel.total_us) continue;
      segment.device_us = segment.device_us.value_or(0) + *kernel.total_us;
      has_all_bytes &= !kernel.kernel->traffic.empty() || kernel.kernel->kind == "memset";
      for (std::int64_t launch = 0; launch < kernel.count; ++launch) {
        segment.kernels.push_back(kernel_label(kernel.kernel->name));
        traffic.insert(traffic.end(), kernel.kernel->traffic.begin(), kernel.kernel->traffic.end());
      }
    }
    if (has_all_bytes)
      segment.bandwidth = bandwidth_of(run, run.find_device(region.device), traffic, segment.device_us, true);
  }
}

// The share of a segment's time that `bytes` of its traffic account for.
std::optional<double> share_us(const SegmentFigures& segment, double bytes) {
  if (segment.device_us == 0) return 0;
  if (!segment.device_us || segment.bandwidth.bytes <= 0) return std::nullopt;
  return *segment.device_us * std::min(1.0, bytes / static_cast<double>(*segment.bandwidth.bytes));
}

// A consumer may read only a slice of the tensor.
double bytes_read(const Measurement& measurement, const Edge& edge) {
  std::int64_t bytes = *edge.bytes;
  for (const Kernel& kernel : measurement.kernels) {
    for (const Traffic& entry : kernel.traffic) {
      if (kernel.segment == edge.to_segment && entry.tensor == edge.tensor && entry.access == "read")
        bytes = std::min(bytes, entry.bytes);
    }
  }
  return static_cast<double>(bytes);
}

// A tensor is written once, however many read it, and not for their sake if it is an output anyway.
void add_costs(const Measurement& measurement, GraphFigures& figures) {
  std::map<std::optional<std::string>, const SegmentFigures*> by_id;
  for (const SegmentFigures& segment : figures.segments) by_id[segment.segment->id] = &segment;
  std::map<std::pair<std::optional<std::string>, std::string>, std::vector<const Edge*>> uses;
  for (const Edge& edge : figures.graph->edges) uses[{edge.from_segment, edge.tensor}].push_back(&edge);
  for (EdgeFigures& row : figures.edges) {
    const Edge& edge = *row.edge;
    if (!by_id.contains(edge.from_segment) || !by_id.contains(edge.to_segment) || !edge.bytes) continue;
    const std::vector<const Edge*>& readers = uses[{edge.from_segment, edge.tensor}];
    const bool is_output = std::ranges::any_of(readers, [](const Edge* use) { return !use->to_segment; });
    const auto write_us =
        share_us(*by_id[edge.from_segment], is_output ? 0 : static_cast<double>(*edge.bytes));
    const auto read_us = share_us(*by_id[edge.to_segment], bytes_read(measurement, edge));
    if (write_us && read_us) row.cost_us = *write_us / static_cast<double>(readers.size()) + *read_us;
  }
}

}  // namespace

GraphFigures graph_figures(const Run& run, const SegmentGraph& graph) {
  GraphFigures figures{&graph};
  for (const Segment& segment : graph.segments) figures.segments.push_back({&graph, &segment});
  for (const Edge& edge : graph.edges) figures.edges.push_back({&graph, &edge});
  const auto region = std::ranges::find(run.regions, graph.region, &Region::id);
  if (region == run.regions.end()) return figures;
  for (const Measurement* measurement : run.measurements_of(*region)) {
    if (measurement->provider != graph.provider || !measurement->ok()) continue;
    add_kernels(run, *region, *measurement, figures);
    add_costs(*measurement, figures);
  }
  return figures;
}

std::vector<const SegmentGraph*> ranked_graphs(const Run& run) {
  std::map<std::optional<std::string>, std::size_t> ranks;
  for (const Comparison& comparison : compare_regions(run))
    ranks.emplace(comparison.region->id, ranks.size());
  std::vector<const SegmentGraph*> graphs;
  graphs.reserve(run.graphs.size());
  for (const SegmentGraph& graph : run.graphs) graphs.push_back(&graph);
  std::ranges::stable_sort(graphs, {}, [&](const SegmentGraph* graph) {
    return std::pair(ranks.contains(graph->region) ? ranks.at(graph->region) : ranks.size(),
                     graph->provider != kNvfuser);
  });
  return graphs;
}

}  // namespace fusescope
