#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Exception.h>
#include <sqlite3.h>

#include <concepts>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "core/model/shared_text.h"

namespace fusescope {

// For the long tables, where a JSON object for each row would take ten times as long, and a SQLite::Column
// for each value half as long again.
class RowReader {
 public:
  RowReader(const SQLite::Database& database, const std::string& query) : database_(database.getHandle()) {
    sqlite3_stmt* statement = nullptr;
    const int status = sqlite3_prepare_v2(database_, query.c_str(), -1, &statement, nullptr);
    statement_.reset(statement);
    if (status != SQLITE_OK) throw SQLite::Exception(database_, status);
  }

  bool next() {
    column_ = 0;
    const int status = sqlite3_step(statement_.get());
    if (status != SQLITE_ROW && status != SQLITE_DONE) throw SQLite::Exception(database_, status);
    return status == SQLITE_ROW;
  }

  template <typename... Values>
  void read(Values&... values) {
    (take(column_++, values), ...);
  }

 private:
  template <std::integral Integer>
  void take(int column, Integer& value) const {
    value = static_cast<Integer>(sqlite3_column_int64(statement_.get(), column));
  }
  // SQLite itself would read a text as 0.
  void take(int column, double& value) const {
    const int type = sqlite3_column_type(statement_.get(), column);
    value = type == SQLITE_FLOAT || type == SQLITE_INTEGER ? sqlite3_column_double(statement_.get(), column)
                                                           : std::numeric_limits<double>::quiet_NaN();
  }
  void take(int column, std::string& value) const {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
    value = text == nullptr ? "" : std::string(text, sqlite3_column_bytes(statement_.get(), column));
  }
  void take(int column, SharedText& value) const {
    std::string text;
    take(column, text);
    value = std::move(text);
  }
  template <typename T>
  void take(int column, std::optional<T>& value) const {
    sqlite3_column_type(statement_.get(), column) == SQLITE_NULL ? value.reset()
                                                                 : take(column, value.emplace());
  }

  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
  int column_ = 0;
};

}  // namespace fusescope
