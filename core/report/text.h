#pragma once

#include <string>

#include "core/model/run.h"
#include "core/views/table.h"

namespace fusescope {

// Blanks control characters, which would steer a terminal or make an SVG file invalid.
[[nodiscard]] std::string printable(std::string text);

// The primary columns, aligned for a terminal. Columns without any value are left out.
[[nodiscard]] std::string table_text(const Table& table);

// Every column, unrounded. Text that a spreadsheet would take for a formula gets a leading apostrophe.
[[nodiscard]] std::string table_csv(const Table& table);

// The files that a run was imported from, and the views that have rows.
[[nodiscard]] std::string contents_text(const Run& run);
// The findings, a paragraph each.
[[nodiscard]] std::string summary_text(const Run& run);

// What `record` prints: the ranked regions, with a line for each provider.
[[nodiscard]] std::string ranking_text(const Run& run);

}  // namespace fusescope
