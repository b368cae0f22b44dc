#pragma once

#include "core/regions/compare/comparison.h"
#include "core/regions/compare/sweep_curves.h"
#include "core/views/table.h"

// Views, rearranged for people.
namespace fusescope {

[[nodiscard]] inline Column& column_of(Table& table, std::string_view key) {
  return table.columns[table.column_index(key)];
}

[[nodiscard]] Table first_rows(const Table& table, std::size_t count);
// Hides those columns.
[[nodiscard]] Table without(Table table, std::initializer_list<std::string_view> keys);
// Adds columns of `from` to `table`, whose rows must match.
void append_columns(Table& table, const Table& from, std::initializer_list<std::string_view> keys);

// Names both sides.
[[nodiscard]] Cell verdict_cell(const Comparison& comparison, const std::optional<Verdict>& verdict);
// The regions view, with each name before its id and verdicts that name both sides.
[[nodiscard]] Table named_regions(Table regions, const std::vector<Comparison>& comparisons);
// Whom the ratios of the regions view are about, as "nvfuser over inductor".
[[nodiscard]] std::vector<std::string> compared_pairs(const Table& regions);

// Any table that has the key `region`, with a column `region_name` before it.
[[nodiscard]] Table with_region_names(Table table, const Run& run);

// The timings view, with each provider's cold and warm row joined into one.
[[nodiscard]] Table provider_timings(const Run& run);

// Rows of the kernels view, with labels that differ wherever the full names do.
[[nodiscard]] Table kernel_table(const Run& run, Table kernels);

// In the layout of Triton's perf_report: a row for each size, and a column "series (unit)" for each curve.
[[nodiscard]] Table triton_table(const SweepCurves& curves);

}  // namespace fusescope
