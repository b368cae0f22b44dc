#include "app/cli/installation.h"

#include <fmt/core.h>
#include <unistd.h>

#include <system_error>

#include "core/model/error.h"
#include "core/system/process.h"

namespace fusescope::cli {
namespace {

std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::string variable_or(const std::string& name, const std::string& fallback) {
  return current_environment().try_emplace(name, fallback).first->second;
}

}  // namespace

std::string python_executable() { return variable_or("FUSESCOPE_PYTHON", "python3"); }

std::filesystem::path package_folder() {
  return variable_or("FUSESCOPE_PACKAGE", own_folder().parent_path());
}

std::filesystem::path gui_executable() { return own_folder() / "fusescope-gui"; }

}  // namespace fusescope::cli
