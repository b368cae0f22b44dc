#pragma once

#include <string>
#include <string_view>

namespace fusescope {

// A file name without folders or extension that any file system takes.
[[nodiscard]] std::string file_stem(std::string_view name);

}  // namespace fusescope
