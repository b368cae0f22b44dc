#include "core/record/workspace.h"

#include <fmt/core.h>

#include <cstdlib>

#include "core/model/error.h"

namespace fusescope {

namespace fs = std::filesystem;

Workspace::Workspace(const fs::path& package) {
  const fs::path hook = fs::absolute(package) / "capture" / "sitecustomize.py";
  if (!fs::exists(hook)) {
    throw InputError(
        fmt::format("{} is missing. Install fusescope with pip, or run scripts/setup.", hook.string()));
  }
  std::string name = fs::absolute(fs::temp_directory_path() / "fusescope-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) {
    throw MeasureError(fmt::format("Cannot create {}. Point TMPDIR at a writable folder.", name));
  }
  folder_ = name;
  fs::create_directory(spool());
  fs::create_directory(folder_ / "site");
  fs::create_directory_symlink(fs::absolute(package), folder_ / "site" / "fusescope");
  fs::create_symlink(hook, folder_ / "site" / hook.filename());
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Environment Workspace::with_package(Environment environment) const {
  const std::string site = (folder_ / "site").string();
  std::string& path = environment["PYTHONPATH"];
  if (!path.starts_with(site)) path = path.empty() ? site : site + ":" + path;
  return environment;
}

}  // namespace fusescope
