#pragma once

#include "core/pages/drawing.h"
#include "core/regions/compare/segment_figures.h"

namespace fusescope {

// A segment's box has its id as the key, and what it covers as tags. Throws Error without Graphviz.
[[nodiscard]] std::vector<Drawing> segment_drawings(const std::vector<GraphFigures>& graphs);

// As "nvfuser: 11 segments, 6 kernels, 163.0 us".
[[nodiscard]] std::string graph_heading(const GraphFigures& graph);
// Its figures, ops and source lines, a line each.
[[nodiscard]] std::string segment_text(const SegmentFigures& segment);

}  // namespace fusescope
