#pragma once

#include <string>

#include "core/pages/pages.h"
#include "core/system/output_file.h"

namespace fusescope {

using page::Baseline;

// One page that holds its own style, charts and script, and asks the network for nothing.
[[nodiscard]] std::string report_html(const Run& run, const std::string& title,
                                      const std::optional<Baseline>& baseline = {});

// The same with only its first page, for a notebook.
[[nodiscard]] std::string summary_html(const Run& run, const std::string& title);

// Where a report goes. It may replace an earlier one.
[[nodiscard]] OutputFile report_file(const std::filesystem::path& path);

}  // namespace fusescope
