#pragma once

#include <SQLiteCpp/Database.h>

#include <vector>

#include "core/model/trace.h"

namespace fusescope {

// Replaces a trace of the same name.
void insert_trace(SQLite::Database& database, const Trace& trace);

// Throws std::out_of_range if an event names a label that is not there.
[[nodiscard]] std::vector<Trace> read_traces(const SQLite::Database& database);

}  // namespace fusescope
