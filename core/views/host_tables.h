#pragma once

#include "core/regions/compare/host_figures.h"
#include "core/views/table.h"

namespace fusescope {

[[nodiscard]] Table host_table(const std::vector<HostRow>& rows);

// One row per profile, in the run's order, with the scope that has the most time of its own.
[[nodiscard]] Table host_totals(const Run& run);

}  // namespace fusescope
