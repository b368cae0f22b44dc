#include "core/store/migration.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Statement.h>

#include <array>
#include <string>

#include "core/store/format.h"
#include "core/store/shareable.h"
#include "embedded/format_1_sql.h"
#include "embedded/format_2_sql.h"
#include "embedded/format_3_sql.h"

namespace fusescope {
namespace {

// Each makes its format of the one before. A new run goes through all, so it equals a migrated one.
constexpr std::array kMigrations{embedded::kFormat1Sql, embedded::kFormat2Sql, embedded::kFormat3Sql};
static_assert(kMigrations.size() == kFormatVersion);

}  // namespace

int format_of(const SQLite::Database& database) {
  SQLite::Statement statement(database, "PRAGMA user_version");
  statement.executeStep();
  return statement.getColumn(0).getInt();
}

void migrate(SQLite::Database& database) {
  for (int format = format_of(database); format < kFormatVersion; ++format) {
    database.exec(kMigrations.at(format));
    if (format + 1 == 3) make_all_shareable(database);
    database.exec("PRAGMA user_version = " + std::to_string(format + 1));
  }
}

SQLite::Database migrated_copy(SQLite::Database& run) {
  SQLite::Database copy(":memory:", SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX);
  // A database in memory cannot change its page size during a backup.
  copy.exec("PRAGMA page_size = " + run.execAndGet("PRAGMA page_size").getString());
  SQLite::Backup(copy, run).executeStep();
  migrate(copy);
  return copy;
}

}  // namespace fusescope
