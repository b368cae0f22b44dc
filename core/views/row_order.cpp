#include "core/views/row_order.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/views/cells.h"

namespace fusescope {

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

}  // namespace fusescope
