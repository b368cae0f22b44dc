#include "core/store/run_database.h"

#include <SQLiteCpp/Transaction.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include "core/model/error.h"
#include "core/store/format.h"
#include "core/store/migration.h"
#include "core/store/rows.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

std::string not_a_run(const fs::path& path) {
  return fmt::format("{} is not a fusescope run. `fusescope record SCRIPT.py` makes one.", path.string());
}

void check_format(SQLite::Database& database, const fs::path& path) {
  if (database.execAndGet("PRAGMA application_id").getInt() != kApplicationId)
    throw InputError(not_a_run(path));
  const int version = format_of(database);
  if (version < 1) throw InputError(not_a_run(path));
  if (version > kFormatVersion) {
    std::string writer = "of a later version";
    for_each_row(database, "SELECT value FROM facts WHERE section = 'version' AND name = 'fusescope'",
                 [&](const Json& row) { writer = row["value"]; });
    throw InputError(fmt::format(
        "{} was written by fusescope {} in format {}, but fusescope {} reads formats up to {}. Upgrade "
        "fusescope.",
        path.string(), writer, version, FUSESCOPE_VERSION, kFormatVersion));
  }
}

std::string damaged(const fs::path& path, const std::exception& error) {
  return fmt::format("{} is damaged or unreadable ({}). Copy or record it again.", path.string(),
                     error.what());
}

std::string out_of_reach(const fs::path& path) {
  if (access(path.c_str(), R_OK) != 0)
    return fmt::format("{} may not be read. Check its permissions.", path.string());
  return fmt::format(
      "Another program has put {} into SQLite's WAL mode, in which even a reader writes beside the file, but "
      "its "
      "folder is read-only. Copy it to a folder of yours, with its -wal file if it has one.",
      path.string());
}

}  // namespace

void with_run_database(const fs::path& path, const std::function<void(const SQLite::Database&)>& read) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
    throw InputError(fmt::format("{} does not exist. Check the path of the run.", path.string()));
  }
  if (!fs::is_regular_file(path)) throw InputError(not_a_run(path));
  try {
    // Read-write, where the file allows it, so that SQLite can undo what a killed recorder left half done.
    const bool has_journal = fs::exists(path.string() + "-journal", ignored);
    SQLite::Database database(
        fs::absolute(path).string(),
        (has_journal ? SQLite::OPEN_READWRITE : SQLite::OPEN_READONLY) | SQLite::OPEN_NOMUTEX,
        kBusyTimeoutMs);
    const SQLite::Transaction unchanging(database);
    check_format(database, path);
    if (format_of(database) < kFormatVersion) return read(migrated_copy(database));
    read(database);
  } catch (const SQLite::Exception& error) {
    if (error.getExtendedErrorCode() == SQLITE_READONLY_DIRECTORY || error.getErrorCode() == SQLITE_CANTOPEN)
      throw InputError(out_of_reach(path));
    throw InputError(error.getErrorCode() == SQLITE_NOTADB ? not_a_run(path) : damaged(path, error));
  } catch (const Json::exception& error) {
    throw InputError(damaged(path, error));
  } catch (const std::out_of_range& error) {
    throw InputError(damaged(path, error));
  }
}

}  // namespace fusescope
