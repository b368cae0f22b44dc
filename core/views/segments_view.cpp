#include <algorithm>

#include "core/views/kernel_columns.h"
#include "core/views/segment_tables.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

template <typename Row>
void add_graph_columns(TableBuilder<Row>& table) {
  table.primary("graph", "Graph", "One provider's partition of one region, or an imported dump.",
                [](const Row& row) { return row.graph->name; });
  table.detail("region", "Region", "The region's id.", [](const Row& row) { return row.graph->region; });
  table.detail("provider", "Provider", "Whose partition it is.",
               [](const Row& row) { return row.graph->provider; });
}

std::vector<GraphFigures> all_figures(const Run& run) {
  std::vector<GraphFigures> graphs;
  for (const SegmentGraph* graph : ranked_graphs(run)) graphs.push_back(graph_figures(run, *graph));
  return graphs;
}

}  // namespace

Table segments_table(const std::vector<GraphFigures>& graphs) {
  using Row = SegmentFigures;
  std::vector<Row> rows;
  for (const GraphFigures& graph : graphs)
    rows.insert(rows.end(), graph.segments.begin(), graph.segments.end());
  TableBuilder table("segments", rows);
  add_graph_columns(table);
  table.primary("segment", "Segment", "nvFuser's group id, or the position of Inductor's kernel or call.",
                [](const Row& row) { return row.segment->id; });
  table.primary("scheduler", "Scheduler",
                "How its code is made. expr_eval and library leave the work to PyTorch.",
                [](const Row& row) { return row.segment->scheduler; });
  table.primary("kernels", "Kernels", Unit::kCount, "Launches per call.", [](const Row& row) {
    return row.device_us ? std::optional(row.kernels.size()) : std::nullopt;
  });
  table.primary("device_us", "Device", Unit::kMicroseconds, "The cold time of all its launches.",
                &Row::device_us);
  add_bandwidth_columns(table);
  table.detail("note", "Note", "Why the bandwidth needs care.",
               [](const Row& row) { return row.bandwidth.note; });
  table.primary("source", "Source", "The line that most of its ops come from.", [](const Row& row) {
    return row.segment->source.empty() ? std::nullopt
                                       : std::optional(place_text(row.segment->source.front()));
  });
  table.primary("ops", "Ops", "Its operators, as the provider names them.",
                [](const Row& row) { return row.segment->ops; });
  table.detail("covers", "Covers", "The values of the region's ATen program that it computes.",
               [](const Row& row) { return row.segment->covers; });
  return table.take();
}

Table edges_table(const std::vector<GraphFigures>& graphs) {
  using Row = EdgeFigures;
  std::vector<Row> rows;
  for (const GraphFigures& graph : graphs) {
    std::ranges::copy_if(graph.edges, std::back_inserter(rows),
                         [](const Row& row) { return row.edge->from_segment && row.edge->to_segment; });
  }
  TableBuilder table("edges", rows);
  add_graph_columns(table);
  table.primary("from_segment", "From", "The segment that makes the tensor.",
                [](const Row& row) { return row.edge->from_segment; });
  table.primary("to_segment", "To", "The segment that uses it.",
                [](const Row& row) { return row.edge->to_segment; });
  table.primary("tensor", "Tensor", "The provider's name for it.",
                [](const Row& row) { return row.edge->tensor; });
  table.primary("layout", "Shape", "Its dtype and shape.", [](const Row& row) { return row.edge->layout; });
  table.primary("bytes", "Bytes", Unit::kBytes, "Its size, where the shape is known.",
                [](const Row& row) { return row.edge->bytes; });
  table.primary(
      "cost_us", "Cost", Unit::kMicroseconds,
      "An estimate of this cut's cost: the share of both segments' times that its bytes account for.",
      &Row::cost_us);
  return table.take();
}

Table segments_view(const Run& run) { return segments_table(all_figures(run)); }

Table edges_view(const Run& run) { return edges_table(all_figures(run)); }

}  // namespace fusescope
