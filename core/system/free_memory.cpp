#include "core/system/free_memory.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace fusescope {
namespace {

namespace fs = std::filesystem;

struct GroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* reclaimable;  // A key of memory.stat
};

constexpr GroupFiles kVersion1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                               "total_inactive_file"};
constexpr GroupFiles kVersion2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"};

// The number after `key`, or at the start of the file. Empty for "max".
std::optional<std::int64_t> number_in(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  std::int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> free_host_bytes(const fs::path& root) {
  std::optional<std::int64_t> free = number_in(root / "proc/meminfo", "MemAvailable:");
  if (free) *free *= 1024;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const GroupFiles& files = is_unified ? kVersion2 : kVersion1;
    // Any ancestor may hold the limit. In a container, only the mount's own folder may exist.
    for (fs::path group = fs::path(line.substr(line.find(":/") + 1)).relative_path();;
         group = group.parent_path()) {
      const fs::path folder = root / files.mount / group;
      if (const auto limit = number_in(folder / files.limit)) {
        const std::int64_t used = number_in(folder / files.usage).value_or(0) -
                                  number_in(folder / "memory.stat", files.reclaimable).value_or(0);
        const std::int64_t left = *limit - std::clamp<std::int64_t>(used, 0, *limit);
        free = std::min(free.value_or(left), left);
      }
      if (group.empty()) break;
    }
  }
  return free;
}

}  // namespace fusescope
