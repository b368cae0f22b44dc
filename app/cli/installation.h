#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Where the rest of fusescope is. The `fusescope` launcher says so through the environment.
namespace fusescope::cli {

[[nodiscard]] std::string python_executable();
[[nodiscard]] std::filesystem::path package_folder();
[[nodiscard]] std::filesystem::path gui_executable();

// Replaces this process. Throws InputError if the program cannot be started.
[[noreturn]] void become(std::vector<std::string> command);

}  // namespace fusescope::cli
