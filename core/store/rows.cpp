#include "core/store/rows.h"

#include <SQLiteCpp/Statement.h>
#include <fmt/format.h>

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

std::vector<Json> select_rows(const SQLite::Database& database, const std::string& query) {
  SQLite::Statement statement(database, query);
  std::vector<Json> rows;
  while (statement.executeStep()) {
    Json& row = rows.emplace_back();
    for (int index = 0; index < statement.getColumnCount(); ++index) {
      row[statement.getColumnName(index)] = cell(statement, index);
    }
  }
  return rows;
}

}  // namespace fusescope
