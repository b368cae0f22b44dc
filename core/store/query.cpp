#include "core/store/query.h"

#include <SQLiteCpp/Statement.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <memory>

#include "core/model/error.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/store/run_database.h"

namespace fusescope {
namespace {

// SQLiteCpp tells neither whether a statement writes, nor whether another follows it.
using Prepared = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

std::string table_names(const SQLite::Database& database) {
  std::vector<std::string> names;
  for (SQLite::Statement rows(database, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name");
       rows.executeStep();)
    names.push_back(rows.getColumn(0).getString());
  return joined(names, ", ");
}

[[noreturn]] void fail_query(const SQLite::Database& database) {
  const int code = database.getErrorCode();
  if (code == SQLITE_CORRUPT || code == SQLITE_IOERR || code == SQLITE_BUSY)
    throw SQLite::Exception(database.getHandle());
  const std::string cause = database.getErrorMsg();  // Listing the tables replaces it.
  throw InputError(
      fmt::format("The query failed: {}. Write one SELECT in SQLite's dialect, and quote it for the shell. "
                  "The tables are {}. `PRAGMA table_info(TABLE)` lists a table's columns.",
                  cause, table_names(database)));
}

// Empty if `sql` holds only blanks and comments. Moves `sql` past the statement.
Prepared next_statement(const SQLite::Database& database, const char*& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database.getHandle(), sql, -1, &statement, &sql) != SQLITE_OK) fail_query(database);
  return {statement, sqlite3_finalize};
}

Prepared only_reading_statement(const SQLite::Database& database, const char* sql) {
  Prepared statement = next_statement(database, sql);
  if (!statement) throw InputError("The query is empty. Try \"SELECT name FROM sqlite_schema\".");
  // ATTACH and BEGIN count as reading, but have no columns.
  if (sqlite3_stmt_readonly(statement.get()) == 0 || sqlite3_column_count(statement.get()) == 0)
    throw InputError(
        "A query only reads, so it must be a SELECT. To change a run, edit a copy with sqlite3.");
  if (next_statement(database, sql))
    throw InputError("A query is one statement. Run each on its own, or combine them with WITH or UNION.");
  return statement;
}

std::vector<std::string> distinct_column_names(sqlite3_stmt* statement) {
  std::vector<std::string> names;
  for (int index = 0; index < sqlite3_column_count(statement); ++index) {
    const std::string given = sqlite3_column_name(statement, index);
    std::string name = given;
    for (int number = 2; std::ranges::count(names, name) > 0; ++number)
      name = fmt::format("{}:{}", given, number);
    names.push_back(std::move(name));
  }
  return names;
}

QueryValue query_value(sqlite3_stmt* statement, int index) {
  const int type = sqlite3_column_type(statement, index);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return static_cast<std::int64_t>(sqlite3_column_int64(statement, index));
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, index);
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, index));
  const std::string bytes(start, start + sqlite3_column_bytes(statement, index));
  return type == SQLITE_BLOB ? boost::algorithm::hex(bytes) : bytes;
}

}  // namespace

QueryResult query_run(const std::filesystem::path& path, const std::string& sql, std::size_t most_bytes) {
  QueryResult result;
  with_run_database(path, [&](const SQLite::Database& database) {
    const Prepared statement = only_reading_statement(database, sql.c_str());
    result.columns = distinct_column_names(statement.get());
    std::size_t bytes = 0;
    for (int status = 0; (status = sqlite3_step(statement.get())) != SQLITE_DONE;) {
      if (status != SQLITE_ROW) fail_query(database);
      std::vector<QueryValue>& row = result.rows.emplace_back(result.columns.size());
      for (int index = 0; index < std::ssize(row); ++index) {
        row[index] = query_value(statement.get(), index);
        const auto* text = std::get_if<std::string>(&row[index]);
        bytes += sizeof(QueryValue) + (text != nullptr ? text->size() : 0);
      }
      if (bytes > most_bytes) {
        throw InputError(fmt::format("The result is larger than {}. Narrow it with WHERE or LIMIT.",
                                     bytes_text(static_cast<double>(most_bytes))));
      }
    }
  });
  return result;
}

}  // namespace fusescope
