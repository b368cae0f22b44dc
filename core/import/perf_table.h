#pragma once

#include "core/import/csv.h"
#include "core/import/readers.h"

namespace fusescope {

// A table of Triton's perf_report: columns of sizes, then a column for each series. Nothing marks the border.
struct PerfTable {
  std::string title;
  CsvRow header;
  std::vector<CsvRow> rows;  // As long as the header
  char delimiter = ',';
};

// Does nothing if the table has no series.
void add_perf_table(PerfTable table, Imported& file);

// "ms" of "Triton (Time (ms))".
[[nodiscard]] std::optional<std::string> unit_in(std::string_view name);

}  // namespace fusescope
