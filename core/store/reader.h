#pragma once

#include <filesystem>
#include <functional>

#include "core/model/run.h"

namespace fusescope {

// Goes by SQLite's file header, so that a damaged run, or one of a later version, counts too.
[[nodiscard]] bool is_run_file(const std::filesystem::path& path);

// Never changes the file or executes anything in it. Throws InputError for what is not a readable run.
[[nodiscard]] Run read_run(const std::filesystem::path& path);

// A quick first reading, with enough to rank the regions. Only those that `choose` then names get their ops,
// source, bytes and kernels, so no other may be shown. It has no segments, host scopes or traces.
[[nodiscard]] Run read_outline(const std::filesystem::path& path,
                               const std::function<std::vector<std::string>(const Run&)>& choose);

}  // namespace fusescope
