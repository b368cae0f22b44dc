#pragma once

#include <filesystem>

#include "core/model/run.h"

namespace fusescope {

// Never changes the file or executes anything in it. Throws InputError for what is not a readable run.
[[nodiscard]] Run read_run(const std::filesystem::path& path);

}  // namespace fusescope
