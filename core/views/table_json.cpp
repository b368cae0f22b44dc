#include "core/views/table_json.h"

#include <nlohmann/json.hpp>

#include "core/model/strings.h"

namespace fusescope {

std::string table_json(const Table& table) {
  using Object = nlohmann::ordered_json;
  const auto to_json = []<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return Object();
    } else {
      return Object(value);
    }
  };
  std::vector<std::string> lines;
  for (const auto& row : table.rows) {
    Object object;
    for (std::size_t column = 0; column < row.size(); ++column) {
      object[table.columns[column].key] = std::visit(to_json, row[column]);
    }
    lines.push_back("\n" + object.dump(-1, ' ', false, Object::error_handler_t::replace));
  }
  return "[" + joined(lines, ",") + "\n]\n";
}

}  // namespace fusescope
