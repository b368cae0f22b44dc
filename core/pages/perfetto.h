#pragma once

#include <string>

#include "core/system/output_file.h"
#include "core/timeline/timeline.h"

namespace fusescope {

// The timeline in Chrome's trace format, which ui.perfetto.dev opens. Each lane is a track. A kernel has its
// op, module and line as arguments, and an arrow from its launch.
[[nodiscard]] std::string perfetto_json(const Timeline& timeline);

// Where that goes. It may replace its like, but no profiler's trace.
[[nodiscard]] OutputFile perfetto_file(const std::filesystem::path& path);

}  // namespace fusescope
