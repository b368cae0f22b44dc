#include "core/views/cells.h"

#include <algorithm>
#include <cmath>

namespace fusescope {
namespace {

bool has_value(const Table& table, std::size_t row, std::string_view key) {
  return std::ranges::count(table.columns, key, &Column::key) > 0 && is_known(table.at(row, key));
}

}  // namespace

std::string text_at(const Table& table, std::size_t row, std::string_view key) {
  return display_text(table.at(row, key), table.columns[table.column_index(key)].unit);
}

bool needs_care(const Table& table, std::size_t row, std::size_t column) {
  const std::string& key = table.columns[column].key;
  const bool is_bandwidth = key == "gb_per_s" || key == "peak_percent" || key == "copy_percent";
  return is_bandwidth && is_known(table.rows[row][column]) && has_value(table, row, "note");
}

std::optional<std::string> cell_detail(const Table& table, std::size_t row, std::size_t column) {
  if (needs_care(table, row, column)) return text_at(table, row, "note");
  if (table.columns[column].key == "label" && has_value(table, row, "kernel"))
    return text_at(table, row, "kernel");
  return std::nullopt;
}

std::vector<std::size_t> shown_columns(const Table& table) {
  std::vector<std::size_t> shown;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const auto is_filled = [&](const auto& row) { return is_known(row[column]); };
    if (table.columns[column].primary && (table.rows.empty() || std::ranges::any_of(table.rows, is_filled))) {
      shown.push_back(column);
    }
  }
  return shown;
}

std::optional<double> bar_share(const Column& column, const Cell& cell) {
  const auto percent = as_number(cell);
  if (column.key != "peak_percent" || !percent || !std::isfinite(*percent)) return std::nullopt;
  return std::clamp(*percent / 100, 0.0, 1.0);
}

}  // namespace fusescope
