#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "core/model/run.h"

// Other tools' files as a run. docs/import.md lists the formats and the limits.
namespace fusescope {

struct ImportOptions {
  std::optional<std::string> unit;  // For tables that do not name theirs
  std::optional<char> decimal;      // '.' or ',', for tables that leave it in doubt
  std::vector<std::string> axes;    // The columns of a table that hold sizes. Empty to go by their values.
  std::function<void(double share)> on_progress = [](double) {};
  std::function<bool()> wants_stop = [] { return false; };
};

// Tells each file's format by its content. A run among them is merged in. Throws InputError for a file that
// is missing, unknown or past a limit, and Error if it was stopped.
[[nodiscard]] Run import_files(const std::vector<std::filesystem::path>& paths,
                               const ImportOptions& options = {});

// A run as it is, or any other file imported.
[[nodiscard]] Run open_file(const std::filesystem::path& path, const ImportOptions& options = {});

}  // namespace fusescope
