#pragma once

#include "core/regions/compare/bandwidth.h"

namespace fusescope {

// Cold figures. The time is 0 for a segment that was measured and launches nothing.
struct SegmentFigures {
  const SegmentGraph* graph = nullptr;
  const Segment* segment = nullptr;
  std::vector<std::string> kernels;  // A label for each launch
  std::optional<double> device_us;
  Bandwidth bandwidth;
};

struct EdgeFigures {
  const SegmentGraph* graph = nullptr;
  const Edge* edge = nullptr;
  std::optional<double> cost_us;
};

struct GraphFigures {
  const SegmentGraph* graph = nullptr;
  std::vector<SegmentFigures> segments;
  std::vector<EdgeFigures> edges;  // All, in the graph's order
};

[[nodiscard]] GraphFigures graph_figures(const Run& run, const SegmentGraph& graph);

// By the rank of their region, and nvFuser's first. Graphs without a region come last.
[[nodiscard]] std::vector<const SegmentGraph*> ranked_graphs(const Run& run);

}  // namespace fusescope
