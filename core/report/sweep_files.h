#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/model/run.h"

namespace fusescope {

// What `sweep` prints: each point's median and quantiles, then notes, crossovers and changes.
[[nodiscard]] std::string sweep_text(const Run& run, const Sweep& sweep);

// In the layout of Triton's perf_report: a row for each size, and a column "series (unit)" for each curve.
[[nodiscard]] std::string sweep_csv(const Run& run, const Sweep& sweep);

// A file name without folders or extension that any file system takes.
[[nodiscard]] std::string file_stem(std::string_view name);

// Makes the folder. Throws InputError if it cannot, which lets a long sweep fail before it starts.
void make_folder(const std::filesystem::path& folder);

// Writes NAME.csv, NAME.points.csv and NAME.svg for each sweep, and report.html. Makes the folder.
// Throws InputError if it cannot.
void save_sweep(const Run& run, const std::filesystem::path& folder);

}  // namespace fusescope
