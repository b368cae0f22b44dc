#include "core/launch/scratch_place.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

#include "core/model/error.h"

namespace fusescope {
namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail_for_room(const fs::path& folder) {
  throw MeasureError(
      fmt::format("The scratch disk is full: {} has no room for what the script writes. Your own files are "
                  "unchanged. Point "
                  "TMPDIR at a larger disk, or let writes that may be real through with --keep-writes PATH.",
                  folder.parent_path().string()));
}

void make_shared_mutex(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&mutex, &attributes);
}

void make_root(const fs::path& root, const fs::path& real) {
  fs::create_directories(root.string() + std::string(divert::kClaimed));
  fs::create_directory_symlink(real, root.string() + std::string(divert::kRealLink));
  fs::permissions(root, fs::status(real).permissions() | fs::perms::owner_all);
}

template <std::size_t kSize>
void store_text(std::array<char, kSize>& place, const std::string& text) {
  if (text.size() >= kSize)
    throw InputError("Those paths are too long. Give --keep-writes fewer or shorter ones.");
  std::ranges::copy(text, place.begin());
}

// As the library spells it, where the root is the empty path.
std::string without_links(const fs::path& path) {
  std::string text = fs::weakly_canonical(fs::absolute(path));
  if (text.ends_with('/')) text.pop_back();
  return text;
}

}  // namespace

fs::path scratch_files(const Workspace& workspace) { return workspace.folder() / "files"; }

fs::path scratch_memory(const Workspace& workspace) {
  return workspace.memory_folder().empty() ? fs::path() : workspace.memory_folder() / "memory";
}

ScratchPlace::ScratchPlace(const Workspace& workspace, const std::vector<fs::path>& kept)
    : state_file_(workspace.folder() / "scratch-state") {
  constexpr std::size_t kBytes = sizeof(divert::SharedState);
  const Descriptor file(open(state_file_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // On a full disk, a first write to a mapped page would kill the writer.
  if (posix_fallocate(file.get(), 0, kBytes) != 0) fail_for_room(workspace.folder());
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED)
    throw MeasureError(fmt::format("Cannot map {}. Point TMPDIR at a local disk.", state_file_.string()));
  state_.reset(static_cast<divert::SharedState*>(memory), [](void* own) { munmap(own, kBytes); });
  make_shared_mutex(state_->lock);
  for (divert::Watcher& watcher : state_->watchers) make_shared_mutex(watcher.life);

  make_root(scratch_files(workspace), "/");
  store_text(state_->files, scratch_files(workspace));
  std::string kept_text = workspace.folder().string() + '\0';
  if (!workspace.memory_folder().empty()) {
    make_root(scratch_memory(workspace), divert::kSharedMemory);
    store_text(state_->memory, scratch_memory(workspace));
    kept_text += workspace.memory_folder().string() + '\0';
  }
  for (const fs::path& path : kept) {
    if (without_links(path).empty())
      throw InputError(
          "--keep-writes takes the files or folders whose writes may be real, and not all of /.");
    kept_text += without_links(path) + '\0';
  }
  store_text(state_->kept, kept_text);
  store_text(state_->start_folder, without_links("."));
}

void ScratchPlace::check_room() const {
  std::error_code error;
  const fs::space_info disk = fs::space(state_file_, error);
  if (state_->is_disk_full || (disk.capacity > 0 && disk.available < divert::kLeastFreeBytes))
    fail_for_room(state_file_.parent_path());
  if (state_->is_memory_full) {
    throw MeasureError(
        "Shared memory is full: /dev/shm has no room for what the script puts there. In Docker, raise "
        "--shm-size.");
  }
}

std::optional<std::string> ScratchPlace::refusal() const {
  if (state_->refused_program[0] != 0) return foreign_launcher_text(state_->refused_program.data());
  if (state_->was_program_stopped) return static_program_text(state_->static_program.data());
  return std::nullopt;
}

std::string static_program_text(const std::string& program) {
  return fmt::format(
      "fusescope cannot divert the writes of {}, which is linked statically or bypasses the C library, so it "
      "may not "
      "write. If it is a launcher, put fusescope inside it, as in `LAUNCHER fusescope trace train.py`.",
      program.empty() ? "one of the script's programs" : program);
}

std::string foreign_launcher_text(const std::string& program) {
  return fmt::format(
      "fusescope does not run {0}, since it cannot divert the writes of what {0} starts. Put fusescope "
      "inside it, as "
      "in `{0} ... fusescope trace train.py`.",
      program);
}

}  // namespace fusescope
