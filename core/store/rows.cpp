#include "core/store/rows.h"

#include <SQLiteCpp/Statement.h>
#include <fmt/format.h>

#include <cmath>

#include "core/model/strings.h"
#include "core/store/shareable.h"

namespace fusescope {
namespace {

void bind_value(SQLite::Statement& statement, int index, const Json& value) {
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
  StoredColumn(std::string_view name, std::string_view declared)
      : name(name),
        is_json(declared == "JSON"),
        is_boolean(declared == "BOOLEAN"),
        has_times(name.ends_with("_ns")),
        is_signed(name == "gain_ns"),
        has_candidates(name == "candidates") {}

  std::string name;
  bool is_json;
  bool is_boolean;
  bool has_times;
  bool is_signed;  // A difference of two times
  bool has_candidates;
  Json* cell = nullptr;  // In the one object that all rows pass through
};

Json cell(const SQLite::Column& column, const StoredColumn& stored) {
  if (column.isNull()) return nullptr;
  if (stored.is_json) return Json::parse(column.getString());
  if (stored.is_boolean) return column.getInt() != 0;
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

void set_cell(Json& row, const SQLite::Column& column, StoredColumn& stored, std::int64_t& damaged) {
  if (stored.cell == nullptr) stored.cell = &row[stored.name];
  Json& value = *stored.cell;
  if (stored.has_times && stored.is_json) {
    value = times_in(column.getString(), damaged);
    return;
  }
  value = cell(column, stored);
  if (stored.has_candidates) drop_damaged_samples(value, damaged);
  const auto is_valid = [&](double ns) { return is_time(stored.is_signed ? std::abs(ns) : ns); };
  if (stored.has_times && !value.is_null() && !(value.is_number() && is_valid(value))) {
    ++damaged;
    row.erase(stored.name);
    stored.cell = nullptr;
  }
}

}  // namespace

std::int64_t insert_rows(SQLite::Database& database, const std::string& table, const std::vector<Json>& rows,
                         const std::string& on_conflict) {
  return insert_rows(
      database, table, rows.size(), [&](std::size_t index) { return rows[index]; }, on_conflict);
}

std::int64_t insert_rows(SQLite::Database& database, const std::string& table, std::size_t count,
                         const std::function<Json(std::size_t)>& row_at, const std::string& on_conflict) {
  if (count == 0) return 0;
  const Json first = row_at(0);
  std::vector<std::string> columns;
  for (const auto& item : first.items()) columns.push_back(item.key());
  SQLite::Statement statement(
      database, fmt::format("INSERT INTO {} ({}) VALUES (:{}) {}", table, fmt::join(columns, ", "),
                            fmt::join(columns, ", :"), on_conflict));
  for (std::size_t position = 0; position < count; ++position) {
    Json row = row_at(position);
    make_shareable(table, row);
    int index = 0;
    for (const std::string& column : columns) bind_value(statement, ++index, row.at(column));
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
        columns.emplace_back(statement.getColumnName(index), statement.getColumnDeclaredType(index));
      set_cell(row, statement.getColumn(index), columns[index],
               damaged_times != nullptr ? *damaged_times : uncounted);
    }
    take(row);
  }
}

}  // namespace fusescope
