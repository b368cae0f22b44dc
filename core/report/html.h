#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/model/run.h"
#include "core/views/table.h"

namespace fusescope {

struct Baseline {
  std::string name;
  Table diff;
};

// One page that holds its own style, charts and script, and asks the network for nothing.
[[nodiscard]] std::string report_html(const Run& run, const std::string& title,
                                      const std::optional<Baseline>& baseline = {});

// Both throw InputError if the file cannot be written, or if it is a run.
void write_export(const std::filesystem::path& output, std::string_view content);
void write_report(const Run& run, const std::filesystem::path& run_path, const std::filesystem::path& output,
                  const std::optional<Baseline>& baseline = {});

}  // namespace fusescope
