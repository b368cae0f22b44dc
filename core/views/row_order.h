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

// What `show` is asked for. The parts apply in this order.
struct RowChoice {
  std::vector<std::string> conditions;  // Each as KEY=VALUE. All must hold.
  std::string sort;                     // A key, whose column becomes primary. Figures come largest first.
  bool is_reversed = false;
  std::optional<std::size_t> top;
};

// Throws InputError for a key that the table lacks, and for a condition that cannot hold.
[[nodiscard]] Table chosen_rows(Table table, const RowChoice& choice);

}  // namespace fusescope
