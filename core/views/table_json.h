#pragma once

#include <string>

#include "core/views/table.h"

namespace fusescope {

// An array of objects, one a line, with the keys in column order.
[[nodiscard]] std::string table_json(const Table& table);

}  // namespace fusescope
