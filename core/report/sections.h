#pragma once

#include <string>

#include "core/model/run.h"

// The HTML of the parts of the report that only some runs have. Each is empty if the run has nothing for it.
namespace fusescope {

[[nodiscard]] std::string segments_html(const Run& run);
[[nodiscard]] std::string sweeps_html(const Run& run);
[[nodiscard]] std::string host_html(const Run& run);

}  // namespace fusescope
