#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/views/table.h"

// How the app and the report both show the cells of a table.
namespace fusescope {

[[nodiscard]] inline bool is_known(const Cell& cell) { return !std::holds_alternative<std::monostate>(cell); }

[[nodiscard]] std::string text_at(const Table& table, std::size_t row, std::string_view key);

// Whether the cell is a bandwidth that the note of its row qualifies, such as an upper bound.
[[nodiscard]] bool needs_care(const Table& table, std::size_t row, std::size_t column);

// More of a cell than its text says: the full name behind a kernel's label, or the note on a bandwidth.
[[nodiscard]] std::optional<std::string> cell_detail(const Table& table, std::size_t row, std::size_t column);

// The primary columns, without those that have no value in any row.
[[nodiscard]] std::vector<std::size_t> shown_columns(const Table& table);

// The share of its cell that the bar behind a percentage of peak fills. Only the bar stops at 100%.
[[nodiscard]] std::optional<double> bar_share(const Column& column, const Cell& cell);

}  // namespace fusescope
