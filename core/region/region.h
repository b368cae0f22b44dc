#pragma once

#include <optional>

#include "core/region/definition.h"

namespace fusescope {

// Gives a freshly captured definition its stored form, id, ops and bytes. Empty if it does no work.
[[nodiscard]] std::optional<Region> make_region(RegionDefinition definition);

// Takes the line of each op, and gives the distinct lines: those with most ops first.
[[nodiscard]] std::vector<SourceLine> rank_source_lines(const std::vector<SourceLine>& line_of_each_op);

}  // namespace fusescope
