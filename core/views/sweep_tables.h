#pragma once

#include "core/regions/compare/sweep_curves.h"
#include "core/views/table.h"

namespace fusescope {

// An integer where x is one.
[[nodiscard]] Cell size_cell(double x);

// One sweep's rows of the `sweeps` view.
[[nodiscard]] Table points_table(const SweepCurves& curves);
[[nodiscard]] Table events_table(const SweepCurves& curves);

}  // namespace fusescope
