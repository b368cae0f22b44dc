#pragma once

#include "core/model/sweep.h"

namespace fusescope {

struct AxisValue {
  std::string name;  // Empty for one that names the series by itself
  std::string text;
  std::optional<double> number;
};

struct AxesRow {
  std::vector<AxisValue> axes;
  SweepPoint point;  // Without its series and x
};

// x is the numeric axis with the most values, or 0 without one. The other axes name the series, unless they
// never change or only follow x.
[[nodiscard]] Sweep sweep_of(const std::string& name, std::optional<std::string> unit,
                             const std::vector<AxesRow>& rows);

}  // namespace fusescope
