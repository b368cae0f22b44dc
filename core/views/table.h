#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/model/quantity_text.h"

namespace fusescope {

// std::monostate is an unknown value.
using Cell = std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>>;

enum class Unit { kText, kCount, kMicroseconds, kBytes, kGbPerS, kPercent, kRatio };

struct Column {
  std::string key;
  std::string title;
  Unit unit = Unit::kText;
  bool primary = false;  // Shown where there is no room for every column
  std::string help;
};

// The rows of a view. Every output format and the app present one of these.
struct Table {
  std::string name;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;

  // Throws std::out_of_range for an unknown key.
  [[nodiscard]] std::size_t column_index(std::string_view key) const;
  [[nodiscard]] const Cell& at(std::size_t row, std::string_view key) const;
  // The rows whose `key` holds the text `value`.
  [[nodiscard]] Table where(std::string_view key, std::string_view value) const;
};

[[nodiscard]] std::optional<double> as_number(const Cell& cell);

// For people: rounded, bytes scaled, repeated list items counted, text made printable, and "-" for unknown.
[[nodiscard]] std::string display_text(const Cell& cell, Unit unit);

}  // namespace fusescope
