#include <algorithm>

#include "core/pages/pages.h"
#include "core/views/cells.h"
#include "core/views/views.h"
#include "core/views/wording.h"

namespace fusescope::page {

Block problems_page(const Results& results, const Wishes& /*wishes*/) {
  Table problems = results.problems;
  for (std::size_t row = 0; row < problems.rows.size(); ++row)
    problems.rows[row][problems.column_index("message")] = quoted_code(text_at(problems, row, "message"));
  Table facts = facts_view(*results.run);
  // The long list of versions goes last.
  std::ranges::stable_sort(facts.rows, {},
                           [section = facts.column_index("section")](const std::vector<Cell>& row) {
                             return std::get<std::string>(row[section]) == "version";
                           });
  const auto titled = [](const char* title, const Table& table) {
    return rows(table.name, table,
                {.bar = {sized(3, heading(title))}, .last_column = LastColumn::kWrapped, .view = table.name});
  };
  const char* title =
      problems.rows.empty() ? "No data was skipped, lost or doubtful" : "Skipped, lost or doubtful data";
  return group(
      kAbove, {sized(40, titled(title, problems)), sized(60, titled("Command, machine and versions", facts))},
      "problem tables");
}

}  // namespace fusescope::page
