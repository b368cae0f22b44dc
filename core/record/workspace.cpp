#include "core/record/workspace.h"

#include <fmt/core.h>
#include <unistd.h>

#include "core/model/error.h"
#include "core/store/writer.h"
#include "core/system/kill.h"

namespace fusescope {

namespace fs = std::filesystem;

namespace {

constexpr const char* kWorkspaceVariable = "FUSESCOPE_WORKSPACE";

}  // namespace

Workspace::Workspace(const fs::path& package, const fs::path& run)
    : janitor_([this, &run, writer = getpid()] {
        kill_processes({.variable = fmt::format("{}={}", kWorkspaceVariable, folder().string())});
        std::error_code ignored;
        fs::remove_all(folder(), ignored);
        if (!run.empty()) tidy_after_writer(run, writer);
      }) {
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

Environment Workspace::for_child(Environment environment) const {
  environment[kWorkspaceVariable] = folder().string();
  return with_package(std::move(environment));
}

}  // namespace fusescope
