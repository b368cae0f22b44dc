#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/views/table.h"

namespace fusescope {

struct RowQuery {
  std::string search;                 // Ignores case, and covers hidden columns too
  std::optional<std::size_t> column;  // Sorts on raw values, with unknown ones last in either direction
  bool is_descending = false;
};

[[nodiscard]] std::vector<std::size_t> matching_rows(const Table& table, const RowQuery& query);

}  // namespace fusescope
