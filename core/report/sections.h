#pragma once

#include <string>

#include "core/report/page.h"

// The HTML of the report's sections, without their headings.
namespace fusescope {

// It decides which regions have a section, and so comes before all that link to them.
[[nodiscard]] std::string articles_html(ReportPage& page);
// These two choose spans to link to, which the timeline then keeps.
[[nodiscard]] std::string summary_html(ReportPage& page);
[[nodiscard]] std::string ops_html(ReportPage& page);
[[nodiscard]] std::string step_html(const ReportPage& page);

// Each of the rest is empty if the run has nothing for it.
[[nodiscard]] std::string regions_html(const ReportPage& page);
[[nodiscard]] std::string kernels_html(const ReportPage& page, std::size_t most_bytes);
[[nodiscard]] std::string segments_html(const ReportPage& page, std::size_t most_bytes);
[[nodiscard]] std::string sweeps_html(const ReportPage& page, std::size_t most_bytes);
[[nodiscard]] std::string host_html(const ReportPage& page, std::size_t most_bytes);

}  // namespace fusescope
