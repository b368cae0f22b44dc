#include "core/store/rows.h"

#include <SQLiteCpp/Statement.h>
#include <fmt/format.h>

#include "core/model/strings.h"

namespace fusescope {
namespace {

void bind(SQLite::Statement& statement, int index, const Json& value) {
  if (value.is_null()) {
    statement.bind(index);
  } else if (value.is_boolean()) {
    statement.bind(index, value.get<bool>() ? 1 : 0);
  } else if (value.is_number_integer()) {
    statement.bind(index, value.get<std::int64_t>());
  } else if (value.is_number()) {
    statement.bind(index, value.get<double>());
  } else {
    statement.bind(index, value.is_string() ? value.get<std::string>() : json_text(value));
  }
}

Json cell(SQLite::Statement& statement, int index) {
  const SQLite::Column column = statement.getColumn(index);
  if (column.isNull()) return nullptr;
  const std::string_view declared = statement.getColumnDeclaredType(index);
  if (declared == "JSON") return Json::parse(column.getString());
  if (declared == "BOOLEAN") return column.getInt() != 0;
  if (column.isInteger()) return column.getInt64();
  if (column.isFloat()) return column.getDouble();
  return column.getString();
}

// Not by the JSON parser, since other programs write NaN and Infinity.
Json times_in(std::string_view list, std::int64_t& damaged) {
  Json times = Json::array();
  list = trimmed(list);
  if (list.starts_with('[') && list.ends_with(']')) list = trimmed(list.substr(1, list.size() - 2));
  if (list.empty()) return times;
  for (const std::string_view item : split(list, ',')) {
    const std::optional<double> ns = parse_number(trimmed(item));
    ns&& is_time(*ns) ? times.push_back(*ns) : void(++damaged);
  }
  return times;
}

// Also those of the autotuner's candidates, which are a list of objects.
void drop_damaged_samples(Json& objects, std::int64_t& damaged) {
  for (Json& object : objects) {
    if (object.is_object() && object.contains("samples_ns"))
      object["samples_ns"] = times_in(json_text(object["samples_ns"]), damaged);
  }
}

void add_cell(Json& row, SQLite::Statement& statement, int index, std::int64_t& damaged) {
  const std::string name = statement.getColumnName(index);
  if (name.ends_with("_ns") && std::string_view(statement.getColumnDeclaredType(index)) == "JSON") {
    row[name] = times_in(statement.getColumn(index).getString(), damaged);
    return;
  }
  Json value = cell(statement, index);
  if (name == "candidates") drop_damaged_samples(value, damaged);
  if (name.ends_with("_ns") && !value.is_null() && !(value.is_number() && is_time(value))) {
    ++damaged;
  } else {
    row[name] = std::move(value);
  }
}

}  // namespace

std::int64_t insert_rows(SQLite::Database& database, const std::string& table, const std::vector<Json>& rows,
                         const std::string& on_conflict) {
  if (rows.empty()) return 0;
  std::vector<std::string> columns;
  for (const auto& item : rows.front().items()) columns.push_back(item.key());
  SQLite::Statement statement(
      database, fmt::format("INSERT INTO {} ({}) VALUES (:{}) {}", table, fmt::join(columns, ", "),
                            fmt::join(columns, ", :"), on_conflict));
  for (const Json& row : rows) {
    int index = 0;
    for (const std::string& column : columns) bind(statement, ++index, row.at(column));
    statement.exec();
    statement.reset();
  }
  return database.getLastInsertRowid();
}

std::vector<Json> select_rows(const SQLite::Database& database, const std::string& query,
                              std::int64_t* damaged_times) {
  std::int64_t uncounted = 0;
  SQLite::Statement statement(database, query);
  std::vector<Json> rows;
  while (statement.executeStep()) {
    Json& row = rows.emplace_back();
    for (int index = 0; index < statement.getColumnCount(); ++index) {
      add_cell(row, statement, index, damaged_times != nullptr ? *damaged_times : uncounted);
    }
  }
  return rows;
}

}  // namespace fusescope
