#pragma once

#include <SQLiteCpp/Database.h>

namespace fusescope {

[[nodiscard]] int format_of(const SQLite::Database& database);

// Brings a run, or an empty database, to the present format. The caller's transaction makes that atomic.
void migrate(SQLite::Database& database);

// A copy in memory, in the present format. The run itself stays as it is.
[[nodiscard]] SQLite::Database migrated_copy(SQLite::Database& run);

}  // namespace fusescope
