#pragma once

#include <SQLiteCpp/Column.h>
#include <SQLiteCpp/Statement.h>

#include <concepts>
#include <limits>
#include <optional>
#include <string>

namespace fusescope {

// For the long tables, where a JSON object for each row would take ten times as long.
class RowReader {
 public:
  RowReader(const SQLite::Database& database, const std::string& query) : statement_(database, query) {}

  bool next() {
    column_ = 0;
    return statement_.executeStep();
  }

  template <typename... Values>
  void read(Values&... values) {
    (take(statement_.getColumn(column_++), values), ...);
  }

 private:
  template <std::integral Integer>
  static void take(const SQLite::Column& column, Integer& value) {
    value = static_cast<Integer>(column.getInt64());
  }
  // SQLite itself would read a text as 0.
  static void take(const SQLite::Column& column, double& value) {
    value = column.isFloat() || column.isInteger() ? column.getDouble()
                                                   : std::numeric_limits<double>::quiet_NaN();
  }
  static void take(const SQLite::Column& column, std::string& value) { value = column.getString(); }
  template <typename T>
  static void take(const SQLite::Column& column, std::optional<T>& value) {
    column.isNull() ? value.reset() : take(column, value.emplace());
  }

  SQLite::Statement statement_;
  int column_ = 0;
};

}  // namespace fusescope
