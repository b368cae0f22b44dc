#pragma once

#include <string>

#include "core/report/results.h"

// The HTML of the parts of the report that only some runs have. Each is empty if the run has nothing for it.
namespace fusescope {

[[nodiscard]] std::string steps_html(const Run& run);
[[nodiscard]] std::string ratios_html(const RunResults& results);
[[nodiscard]] std::string samples_html(const RunResults& results, std::size_t region);
[[nodiscard]] std::string segments_html(const Run& run);
[[nodiscard]] std::string sweeps_html(const Run& run);
[[nodiscard]] std::string host_html(const Run& run);

}  // namespace fusescope
