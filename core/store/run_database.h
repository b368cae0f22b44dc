#pragma once

#include <SQLiteCpp/Database.h>

#include <filesystem>
#include <functional>

namespace fusescope {

// Gives `read` one unchanging state of a run, in the present format. Throws InputError for what is not a
// readable run, also if `read` is the one that meets the damage.
void with_run_database(const std::filesystem::path& path,
                       const std::function<void(const SQLite::Database&)>& read);

}  // namespace fusescope
