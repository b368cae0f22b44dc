#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/run.h"
#include "core/pages/file_stem.h"
#include "core/system/output_file.h"

namespace fusescope {

// What `sweep` prints: each point's median and quantiles, then notes, crossovers and changes.
[[nodiscard]] std::string sweep_text(const Run& run, const Sweep& sweep);

// Makes the folder, and throws InputError if sweeps of those names could not be saved there. This lets a long
// sweep fail before it starts.
void prepare_sweep_folder(const std::vector<std::string>& names, const std::filesystem::path& folder,
                          const Replacing& replacing);

// Writes NAME.csv, NAME.points.csv and NAME.svg for each sweep, and report.html. Makes the folder.
// Throws InputError, and writes none of them, if a file is in the way.
void save_sweep(const Run& run, const std::filesystem::path& folder, const Replacing& replacing);

[[nodiscard]] std::vector<std::string> sweep_names(const Run& run);

}  // namespace fusescope
