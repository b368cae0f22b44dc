#include "core/views/row_order.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/views/cells.h"

namespace fusescope {
namespace {

std::size_t asked_column(const Table& table, const std::string& key) {
  if (std::ranges::count(table.columns, key, &Column::key) > 0) return table.column_index(key);
  std::vector<std::string> keys(table.columns.size());
  std::ranges::transform(table.columns, keys.begin(), &Column::key);
  throw InputError(
      fmt::format("The view {} has no key '{}'. Its keys are {}.", table.name, key, joined(keys, ", ")));
}

// Only * is special, since shapes are full of brackets.
std::string star_pattern(const std::string& value) {
  std::string pattern;
  for (const char c : value) pattern.append(c == '[' || c == '?' || c == '\\' ? "\\" : "").push_back(c);
  return pattern;
}

void keep_rows_where(Table& table, const std::string& condition) {
  const std::size_t sign = condition.find('=');
  if (sign == std::string::npos) {
    throw InputError(
        fmt::format("--where takes KEY=VALUE, such as phase=forward, not '{}'. For other conditions, use "
                    "`fusescope query`.",
                    condition));
  }
  const std::string key = condition.substr(0, sign);
  const std::string value = condition.substr(sign + 1);
  const std::size_t column = asked_column(table, key);
  const bool wants_unknown = value.empty() || value == "null";
  const std::optional<double> number = parse_number(value);
  if (table.columns[column].unit != Unit::kText && !number && !wants_unknown)
    throw InputError(fmt::format("{} holds figures, so give it a number or null, not '{}'.", key, value));
  const auto matches = [pattern = star_pattern(value)](const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  const auto holds = [&](const Cell& cell) {
    if (const auto* text = std::get_if<std::string>(&cell)) return matches(*text);
    if (const auto* items = std::get_if<std::vector<std::string>>(&cell))
      return std::ranges::any_of(*items, matches);
    if (const auto* flag = std::get_if<bool>(&cell))
      return value == (*flag ? "true" : "false") || value == display_text(cell, Unit::kText);
    return is_known(cell) ? as_number(cell) == number : wants_unknown;
  };
  std::erase_if(table.rows, [&](const std::vector<Cell>& row) { return !holds(row[column]); });
}

}  // namespace

std::vector<std::size_t> matching_rows(const Table& table, const RowQuery& query) {
  const std::string search = lower_case(query.search);
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    bool matches = search.empty();
    for (std::size_t column = 0; !matches && column < table.columns.size(); ++column)
      matches =
          contains(lower_case(display_text(table.rows[row][column], table.columns[column].unit)), search);
    if (matches) rows.push_back(row);
  }
  if (!query.column || *query.column >= table.columns.size()) return rows;
  std::ranges::stable_sort(rows, [&](std::size_t left, std::size_t right) {
    const Cell* first = &table.rows[left][*query.column];
    const Cell* second = &table.rows[right][*query.column];
    if (is_known(*first) != is_known(*second)) return is_known(*first);
    if (query.is_descending) std::swap(first, second);
    return as_number(*first) && as_number(*second) ? as_number(*first) < as_number(*second)
                                                   : *first < *second;
  });
  return rows;
}

Table chosen_rows(Table table, const RowChoice& choice) {
  for (const std::string& condition : choice.conditions) keep_rows_where(table, condition);
  RowQuery order;
  if (!choice.sort.empty()) {
    order.column = asked_column(table, choice.sort);
    Column& column = table.columns[*order.column];
    column.primary = true;
    order.is_descending = (column.unit != Unit::kText) != choice.is_reversed;
  }
  std::vector<std::vector<Cell>> rows;
  for (const std::size_t row : matching_rows(table, order)) {
    if (rows.size() == choice.top) break;
    rows.push_back(std::move(table.rows[row]));
  }
  table.rows = std::move(rows);
  return table;
}

}  // namespace fusescope
