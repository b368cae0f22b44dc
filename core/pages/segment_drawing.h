#pragma once

#include "core/pages/drawing.h"
#include "core/regions/compare/segment_figures.h"

namespace fusescope {

// Rows number the segments of all the graphs. Each lights those of the others that cover the same ops. Throws
// Error without Graphviz.
[[nodiscard]] std::vector<Drawing> segment_drawings(const std::vector<GraphFigures>& graphs);

// Its figures, ops and source lines, a line each.
[[nodiscard]] std::string segment_text(const SegmentFigures& segment);

}  // namespace fusescope
