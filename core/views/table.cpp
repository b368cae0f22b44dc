#include "core/views/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/views/plain_text.h"

namespace fusescope {
namespace {

std::string number_text(double value, Unit unit) {
  switch (unit) {
    case Unit::kBytes:
      return bytes_text(value);
    case Unit::kMicroseconds:
    case Unit::kGbPerS:
    case Unit::kPercent:
      return rounded_text(value);
    case Unit::kRatio:
      return fmt::format("{:.2f}", value);
    default:
      return fmt::format("{}", value);
  }
}

}  // namespace

std::size_t Table::column_index(std::string_view key) const {
  const auto found = std::ranges::find(columns, key, &Column::key);
  if (found == columns.end()) throw std::out_of_range(fmt::format("View {} has no key {}", name, key));
  return static_cast<std::size_t>(found - columns.begin());
}

const Cell& Table::at(std::size_t row, std::string_view key) const { return rows.at(row)[column_index(key)]; }

Table Table::where(std::string_view key, std::string_view value) const {
  const std::size_t column = column_index(key);
  Table kept{name, columns, {}};
  for (const auto& row : rows) {
    const auto* text = std::get_if<std::string>(&row[column]);
    if (text != nullptr && *text == value) kept.rows.push_back(row);
  }
  return kept;
}

std::optional<double> as_number(const Cell& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  return std::nullopt;
}

std::string display_text(const Cell& cell, Unit unit) {
  if (const auto number = as_number(cell)) return number_text(*number, unit);
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "yes" : "no";
  if (const auto* text = std::get_if<std::string>(&cell)) return printable_lines(*text);
  if (const auto* items = std::get_if<std::vector<std::string>>(&cell))
    return printable_lines(list_text(*items));
  return "-";
}

}  // namespace fusescope
