#pragma once

#include <string_view>

// The places where writes are real: the system's, the caches, and those that the user has named.
namespace fusescope::divert {

// Adds the caches that this environment names. `variable` limits that to those which depend on it.
void keep_caches(char** environment, std::string_view variable = {});

// Whether such a place starts at this path, which holds no link.
[[nodiscard]] bool is_kept_root(std::string_view path);

}  // namespace fusescope::divert
