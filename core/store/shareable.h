#pragma once

#include <SQLiteCpp/Database.h>

#include <string_view>

#include "core/model/json.h"

// A run is made to be passed on, so secrets are taken out of each row on its way in.
namespace fusescope {

void make_shareable(std::string_view table, Json& row);

// For the rows of a format that kept them.
void make_all_shareable(SQLite::Database& database);

}  // namespace fusescope
