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

// What is the same in every row.
struct StoredColumn {
  std::string name;
  std::string declared;
};

Json cell(const SQLite::Column& column, std::string_view declared) {
  if (column.isNull()) return nullptr;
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

void set_cell(Json& row, const SQLite::Column& column, const StoredColumn& stored, std::int64_t& damaged) {
  const auto& [name, declared] = stored;
  if (name.ends_with("_ns") && declared == "JSON") {
    row[name] = times_in(column.getString(), damaged);
    return;
  }
  Json value = cell(column, declared);
  if (name == "candidates") drop_damaged_samples(value, damaged);
  if (name.ends_with("_ns") && !value.is_null() && !(value.is_number() && is_time(value))) {
    ++damaged;
    row.erase(name);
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

void for_each_row(const SQLite::Database& database, const std::string& query,
                  const std::function<void(const Json& row)>& take, std::int64_t* damaged_times) {
  std::int64_t uncounted = 0;
  SQLite::Statement statement(database, query);
  std::vector<StoredColumn> columns;
  Json row = Json::object();
  while (statement.executeStep()) {
    for (int index = 0; index < statement.getColumnCount(); ++index) {
      if (index == std::ssize(columns))
        columns.push_back({statement.getColumnName(index), statement.getColumnDeclaredType(index)});
      set_cell(row, statement.getColumn(index), columns[index],
               damaged_times != nullptr ? *damaged_times : uncounted);
    }
    take(row);
  }
}

std::vector<Json> select_rows(const SQLite::Database& database, const std::string& query,
                              std::int64_t* damaged_times) {
  std::vector<Json> rows;
  for_each_row(
      database, query, [&](const Json& row) { rows.push_back(row); }, damaged_times);
  return rows;
}

}  // namespace fusescope
