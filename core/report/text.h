#pragma once

#include <string>

#include "core/model/run.h"
#include "core/report/text_table.h"
#include "core/views/plain_text.h"
#include "core/views/table.h"

namespace fusescope {

// Some rows of a view, for people: regions go by their names, and verdicts name both sides.
[[nodiscard]] Table with_names_first(Table table, const Run& run);

// Every column, unrounded. Text that a spreadsheet would take for a formula gets a leading apostrophe.
[[nodiscard]] std::string table_csv(const Table& table);

// The files that a run was imported from, and the views that have rows.
[[nodiscard]] std::string contents_text(const Run& run);
// The findings, a paragraph each.
[[nodiscard]] std::string summary_text(const Run& run);
[[nodiscard]] std::string summary_text(const Table& summary);

// What `record` prints: the ranked regions, with a line for each provider.
[[nodiscard]] std::string ranking_text(const Run& run);

}  // namespace fusescope
