#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "core/model/names.h"
#include "core/model/status.h"
#include "core/views/table.h"

namespace fusescope {

template <typename T>
Cell to_cell(const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    return std::string(value);
  } else if constexpr (std::is_same_v<T, Status>) {
    return value.text();
  } else if constexpr (Named<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return static_cast<std::int64_t>(value);
  } else {
    return value;
  }
}

template <typename T>
Cell to_cell(const std::optional<T>& value) {
  return value ? to_cell(*value) : Cell{};
}

// Builds a table a column at a time, so that each key stands beside its meaning and its value.
template <typename Row>
class TableBuilder {
 public:
  TableBuilder(std::string name, const std::vector<Row>& rows)
      : rows_(rows), table_{std::move(name), {}, std::vector<std::vector<Cell>>(rows.size())} {}

  // A column is its key, its title, its unit unless it holds text, its help, and what gets a row's value.
  template <typename... Parts>
  void primary(const Parts&... parts) {
    add_if(true, parts...);
  }

  template <typename... Parts>
  void detail(const Parts&... parts) {
    add_if(false, parts...);
  }

  template <typename Getter>
  void add_if(bool is_primary, std::string key, std::string title, Unit unit, std::string help,
              Getter getter) {
    table_.columns.push_back({std::move(key), std::move(title), unit, is_primary, std::move(help)});
    for (std::size_t row = 0; row < rows_.size(); ++row)
      table_.rows[row].push_back(to_cell(std::invoke(getter, rows_[row])));
  }

  template <typename Getter>
  void add_if(bool is_primary, std::string key, std::string title, std::string help, Getter getter) {
    add_if(is_primary, std::move(key), std::move(title), Unit::kText, std::move(help), getter);
  }

  Table take() { return std::move(table_); }

 private:
  const std::vector<Row>& rows_;
  Table table_;
};

}  // namespace fusescope
