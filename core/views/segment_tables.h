#pragma once

#include "core/regions/compare/segment_figures.h"
#include "core/views/table.h"

// The rows of the `segments` and `edges` views, for some of a run's graphs.
namespace fusescope {

[[nodiscard]] Table segments_table(const std::vector<GraphFigures>& graphs);
[[nodiscard]] Table edges_table(const std::vector<GraphFigures>& graphs);

}  // namespace fusescope
