#include "core/record/workspace.h"

#include <fmt/core.h>

#include "core/model/error.h"

namespace fusescope {

namespace fs = std::filesystem;

Workspace::Workspace(const fs::path& package) {
  const fs::path hook = fs::absolute(package) / "capture" / "sitecustomize.py";
  if (!fs::exists(hook)) {
    throw InputError(
        fmt::format("{} is missing. Install fusescope with pip, or run scripts/setup.", hook.string()));
  }
  fs::create_directory(spool());
  fs::create_directory(folder() / "site");
  fs::create_directory_symlink(fs::absolute(package), folder() / "site" / "fusescope");
  fs::create_symlink(hook, folder() / "site" / hook.filename());
}

Environment Workspace::with_package(Environment environment) const {
  const std::string site = (folder() / "site").string();
  std::string& path = environment["PYTHONPATH"];
  if (!path.starts_with(site)) path = path.empty() ? site : site + ":" + path;
  return environment;
}

}  // namespace fusescope
