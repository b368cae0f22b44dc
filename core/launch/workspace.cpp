#include "core/launch/workspace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/launch/divert/state.h"
#include "core/model/error.h"
#include "core/system/kill.h"

namespace fusescope {
namespace fs = std::filesystem;

namespace {

constexpr const char* kWorkspaceVariable = "FUSESCOPE_WORKSPACE";

fs::path twin_of(const fs::path& folder) { return fs::path(divert::kSharedMemory) / folder.filename(); }

std::string mark_of(const fs::path& folder) {
  return fmt::format("{}={}", kWorkspaceVariable, folder.string());
}

// Locked while its owner lives. It is named for the host, since a shared disk's locks may not reach others.
fs::path sign_of_life_in(const fs::path& folder) {
  utsname system{};
  uname(&system);
  return folder / fmt::format("alive-on-{}", system.nodename);
}

// The script may have made folders that it cannot write to.
void remove_by_force(const fs::path& folder) {
  std::error_code error;
  if (fs::remove_all(folder, error); !error) return;
  for (fs::recursive_directory_iterator entry(folder, error), last; !error && entry != last;
       entry.increment(error)) {
    std::error_code ignored;
    if (fs::is_directory(entry->symlink_status(ignored)))
      fs::permissions(*entry, fs::perms::owner_all, fs::perm_options::add, ignored);
  }
  fs::remove_all(folder, error);
}

void remove_workspace(const fs::path& folder) {
  kill_processes({.variable = mark_of(folder)});
  remove_by_force(twin_of(folder));
  remove_by_force(folder);
}

void remove_abandoned_workspaces(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), last; !error && entry != last; entry.increment(error)) {
    struct stat status = {};
    if (!entry->path().filename().string().starts_with("fusescope-") ||
        lstat(entry->path().c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
      continue;
    const int sign = open(sign_of_life_in(*entry).c_str(), O_RDWR | O_CLOEXEC);
    if (sign < 0) continue;
    const Descriptor held(sign);
    if (flock(sign, LOCK_EX | LOCK_NB) == 0) remove_workspace(*entry);
  }
}

// It gets its name only once it is locked.
int show_life(const fs::path& folder) {
  const fs::path draft = folder / "alive";
  const int sign = open(draft.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (sign >= 0 && flock(sign, LOCK_EX) == 0) fs::rename(draft, sign_of_life_in(folder));
  return sign;
}

}  // namespace

Workspace::Workspace(const fs::path& package, const std::function<void()>& tidy)
    : package_(fs::absolute(package)), sign_of_life_(show_life(folder())), janitor_([this, &tidy] {
        remove_workspace(folder());
        if (tidy) tidy();
      }) {
  remove_abandoned_workspaces(folder().parent_path());
  fs::create_directory(spool());
  // With TMPDIR=/dev/shm, the folder is its own twin.
  if (twin_of(folder()) == folder() || mkdir(twin_of(folder()).c_str(), 0700) == 0)
    memory_folder_ = twin_of(folder());
}

Environment Workspace::with_package(Environment environment) const {
  return with_agent(std::move(environment), package_);
}

Environment Workspace::for_child(Environment environment) const {
  environment[kWorkspaceVariable] = folder().string();
  return with_package(std::move(environment));
}

std::string Workspace::mark() const { return mark_of(folder()); }

Environment with_agent(Environment environment, const fs::path& package) {
  const std::string site = fs::absolute(package) / "site";
  if (!fs::exists(site))
    throw InputError(fmt::format("{} is missing. Install fusescope with pip, or run scripts/setup.", site));
  std::string& path = environment["PYTHONPATH"];
  if (!path.starts_with(site)) path = path.empty() ? site : site + ":" + path;
  environment["FUSESCOPE_SITE"] = site;
  return environment;
}

}  // namespace fusescope
