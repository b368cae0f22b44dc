#pragma once

#include <map>

#include "core/model/run.h"

namespace fusescope {

// What is worth saying at once of a part of a run that has just been measured: the real step with its largest
// finding, a provider that failed, and a region in which the subject firmly loses.
[[nodiscard]] std::vector<std::string> arrival_lines(const Run& part,
                                                     const std::map<std::string, Region>& regions);

}  // namespace fusescope
