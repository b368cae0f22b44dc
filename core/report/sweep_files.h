#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/run.h"
#include "core/system/output_file.h"

namespace fusescope {

// What `sweep` prints: each point's median and quantiles, then notes, crossovers and changes.
[[nodiscard]] std::string sweep_text(const Run& run, const Sweep& sweep);

// In the layout of Triton's perf_report: a row for each size, and a column "series (unit)" for each curve.
[[nodiscard]] std::string sweep_csv(const Run& run, const Sweep& sweep);

// A file name without folders or extension that any file system takes.
[[nodiscard]] std::string file_stem(std::string_view name);

// Makes the folder, and throws InputError if sweeps of those names could not be saved there. This lets a long
// sweep fail before it starts.
void prepare_sweep_folder(const std::vector<std::string>& names, const std::filesystem::path& folder,
                          const Replacing& replacing);

// Writes NAME.csv, NAME.points.csv and NAME.svg for each sweep, and report.html. Makes the folder.
// Throws InputError, and writes none of them, if a file is in the way.
void save_sweep(const Run& run, const std::filesystem::path& folder, const Replacing& replacing);

[[nodiscard]] std::vector<std::string> sweep_names(const Run& run);

}  // namespace fusescope
