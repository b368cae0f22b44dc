// Compares the scratch tree with the real folders.

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "core/launch/scratch_place.h"

namespace fusescope {
namespace fs = std::filesystem;

namespace {

// Beyond this, a folder that was moved or deleted stands for what it holds.
constexpr std::size_t kMostListedPaths = 10'000;

std::optional<struct stat> lstat_of(const fs::path& path) {
  struct stat status = {};
  return !path.empty() && lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

fs::path link_at(const fs::path& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored);
}

void add_names_in(const fs::path& folder, std::set<std::string>& names) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), last; !error && entry != last; entry.increment(error))
    names.insert(entry->path().filename());
}

// What Python, torch and their libraries make for themselves, and remove when a script ends in the usual way.
bool is_machinery(const fs::path& path) {
  const std::string name = path.filename();
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
  };
  std::error_code ignored;
  if (path.parent_path() == divert::kSharedMemory)
    return starts_with_any({"torch_", "sem.", "nccl-", "__KMP_REGISTERED_LIB_"});
  return name == "__pycache__" ||
         (starts_with_any({"tmp", "pymp-", "torchelastic_", "cc"}) &&
          fs::equivalent(path.parent_path(), fs::temp_directory_path(ignored), ignored));
}

class Comparer {
 public:
  // `own` is the scratch tree's entry and `shown` the real file that the script sees at `path`. Either may be
  // empty.
  void compare(const fs::path& path, const fs::path& own, fs::path shown, bool existed = true) {
    const std::string link = link_at(own);
    const bool is_own = lstat_of(own) && !link.starts_with(divert::kStandIn);
    if (lstat_of(own))
      shown = is_own ? link_at(own.string() + std::string(divert::kRealLink))
                     : fs::path(link.substr(divert::kStandIn.size()));
    if (is_machinery(path) || (!is_own && shown == path)) return;
    const auto before = existed ? lstat_of(path) : std::nullopt;
    const auto after = lstat_of(is_own ? own : shown);
    add_row(path, before, after);
    const bool was_folder = before && S_ISDIR(before->st_mode);
    const bool is_folder = after && S_ISDIR(after->st_mode);
    if (was_folder || is_folder)
      compare_entries(path, is_folder && is_own ? own : "", is_folder ? shown : "", was_folder);
  }

  std::vector<WrittenPath> rows;

 private:
  void add_row(const fs::path& path, const std::optional<struct stat>& before,
               const std::optional<struct stat>& after) {
    if (!before && !after) return;
    const struct stat& status = after ? *after : *before;
    const auto bytes = S_ISREG(status.st_mode) ? std::optional<std::int64_t>(status.st_size) : std::nullopt;
    if (!before || !after)
      return rows.push_back({path, before ? WriteAction::kDeleted : WriteAction::kCreated, bytes});
    const auto look = [](const struct stat& own) {
      return S_ISDIR(own.st_mode)
                 ? std::tuple(own.st_mode | 0700U, 0L, 0L, 0L)
                 : std::tuple(own.st_mode | 0600U, own.st_size, own.st_mtim.tv_sec, own.st_mtim.tv_nsec);
    };
    if (look(*before) != look(*after)) rows.push_back({path, WriteAction::kChanged, bytes});
  }

  void compare_entries(const fs::path& path, const fs::path& own, const fs::path& shown, bool existed) {
    const fs::path claims = own.empty() ? "" : own.string() + std::string(divert::kClaimed);
    std::set<std::string> names;
    add_names_in(own, names);
    add_names_in(claims, names);
    names.erase(std::string(divert::kNotes.substr(1)));
    if (shown != path) {
      std::set<std::string> others;
      add_names_in(shown, others);
      if (existed) add_names_in(path, others);
      if (rows.size() + others.size() <= kMostListedPaths) names.merge(others);
    }
    for (const std::string& name : names) {
      const bool is_hidden = shown.empty() || (!own.empty() && lstat_of(claims / name));
      compare(path / name, own.empty() ? own : own / name, is_hidden ? "" : shown / name, existed);
    }
  }
};

}  // namespace

std::vector<WrittenPath> written_in(const Workspace& workspace) {
  Comparer comparer;
  comparer.compare("/", scratch_files(workspace), "");
  if (!workspace.memory_folder().empty())
    comparer.compare(divert::kSharedMemory, scratch_memory(workspace), "");
  return comparer.rows;
}

}  // namespace fusescope
