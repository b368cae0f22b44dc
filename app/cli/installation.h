#pragma once

#include <filesystem>
#include <string>

// Where the rest of fusescope is. The `fusescope` launcher says so through the environment.
namespace fusescope::cli {

[[nodiscard]] std::string python_executable();
[[nodiscard]] std::filesystem::path package_folder();
[[nodiscard]] std::filesystem::path gui_executable();

}  // namespace fusescope::cli
