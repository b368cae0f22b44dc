#pragma once

#include <SQLiteCpp/Database.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/model/json.h"

// Columns are named after the members of the model's structs, so rows move through their JSON form.
namespace fusescope {

// Inserts objects with equal keys. Arrays and objects become JSON text. Returns the last row id.
std::int64_t insert_rows(SQLite::Database& database, const std::string& table, const std::vector<Json>& rows,
                         const std::string& on_conflict = "");
// The same, one row at a time, for tables that can be long. JSON takes many times a struct's memory.
std::int64_t insert_rows(SQLite::Database& database, const std::string& table, std::size_t count,
                         const std::function<Json(std::size_t)>& row_at, const std::string& on_conflict = "");

[[nodiscard]] inline bool is_time(double ns) { return std::isfinite(ns) && ns >= 0; }

// Columns declared as JSON or BOOLEAN come back as such. In those whose names end in `_ns`, what is no time
// is left out, and counted in `damaged_times`.
void for_each_row(const SQLite::Database& database, const std::string& query,
                  const std::function<void(const Json& row)>& take, std::int64_t* damaged_times = nullptr);

}  // namespace fusescope
