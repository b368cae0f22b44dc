#pragma once

#include <filesystem>

#include "core/model/run.h"

namespace fusescope {

// Goes by SQLite's file header, so that a damaged run, or one of a later version, counts too.
[[nodiscard]] bool is_run_file(const std::filesystem::path& path);

// Never changes the file or executes anything in it. Throws InputError for what is not a readable run.
[[nodiscard]] Run read_run(const std::filesystem::path& path);

}  // namespace fusescope
