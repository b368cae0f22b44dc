#include "core/system/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <random>

#include "core/model/error.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int error) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw InputError(fmt::format("Cannot write {}: {}. {} another path.", path.string(),
                               std::generic_category().message(error),
                               is_full ? "Free some space, or choose" : "Choose"));
}

struct Destination {
  fs::path file;                  // Where the links lead. It need not exist.
  std::optional<int> descriptor;  // If they lead to one of this process's, as /dev/stdout does
  fs::file_type type = fs::file_type::none;

  [[nodiscard]] bool is_stream() const {
    return descriptor || type == fs::file_type::fifo || type == fs::file_type::character;
  }
};

Destination destination_of(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path file = fs::absolute(path, ignored);
  for (int links = 0; fs::is_symlink(file, ignored); ++links) {
    if (links == kMostLinks) fail_to_write(path, ELOOP);
    if (fs::equivalent(file.parent_path(), "/proc/self/fd", ignored))
      return {file, as_integer(parse_number(file.filename().string()))};
    file = file.parent_path() / fs::read_symlink(file, ignored);
  }
  return {file, std::nullopt, fs::status(path, ignored).type()};
}

// Closes the descriptor. Some file systems tell of a full disk only at fsync or close.
int write_and_close(int descriptor, std::string_view content, bool is_file) {
  int error = write_fully(descriptor, content);
  if (error == 0 && is_file && fsync(descriptor) != 0 && errno != EINVAL) error = errno;
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

int write_in_place(const fs::path& path, const Destination& destination, std::string_view content) {
  // Opening it anew would start a redirected file over.
  if (destination.descriptor) return write_fully(*destination.descriptor, content);
  const int stream = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  return stream < 0 ? errno : write_and_close(stream, content, false);
}

int write_by_rename(const fs::path& file, std::string_view content) {
  const fs::path draft = file.parent_path() / fmt::format(".fusescope-{:08x}.part", std::random_device()());
  struct stat old = {};
  const bool is_replacing = stat(file.c_str(), &old) == 0;
  const int descriptor =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_replacing ? 0600 : 0666);
  if (descriptor < 0) return errno;
  if (is_replacing) {
    // Only root may give a file away. What a group could do must not pass to another group.
    const bool keeps_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                             fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
    fchmod(descriptor, old.st_mode & (keeps_group ? 0777U : 0707U));
  }
  int error = write_and_close(descriptor, content, true);
  if (error == 0 && rename(draft.c_str(), file.c_str()) != 0) error = errno;
  if (error != 0) unlink(draft.c_str());
  return error;
}

}  // namespace

void OutputFile::check(const Replacing& replacing) const {
  const std::string start = file_start(path);
  if (start.starts_with("SQLite format 3")) {
    throw InputError(
        fmt::format("{} is a run or another database, and an export never replaces one. Choose another name.",
                    path.string()));
  }
  refuse_input_as_output(path, replacing.inputs);
  const Destination destination = destination_of(path);
  if (destination.is_stream()) return;
  if (destination.type == fs::file_type::directory) fail_to_write(path, EISDIR);
  if (access((destination.file.parent_path() / ".").c_str(), W_OK) != 0) fail_to_write(path, errno);
  if (destination.type == fs::file_type::not_found) return;
  // A rename would get past a file's being read-only.
  if (access(path.c_str(), W_OK) != 0) fail_to_write(path, errno);
  if (destination.type != fs::file_type::regular)
    throw InputError(fmt::format("{} is not a file. Choose another name.", path.string()));
  // An empty file, as mktemp leaves, has nothing to lose.
  std::error_code ignored;
  if (replacing.force || fs::is_empty(path, ignored) || (is_own && is_own(start))) return;
  throw InputError(fmt::format("{} exists{}. Choose another name, or replace it with --force.", path.string(),
                               is_own ? ", and is not a file of this kind that fusescope wrote" : ""));
}

void OutputFile::write(std::string_view content, const Replacing& replacing) const {
  check(replacing);
  const Destination destination = destination_of(path);
  const int error = destination.is_stream() ? write_in_place(path, destination, content)
                                            : write_by_rename(destination.file, content);
  if (error != 0) fail_to_write(path, error);
}

void refuse_input_as_output(const fs::path& output, const std::vector<fs::path>& inputs) {
  std::error_code ignored;
  for (const fs::path& input : inputs) {
    if (fs::is_regular_file(input, ignored) && fs::equivalent(input, output, ignored)) {
      throw InputError(fmt::format("{} is one of the inputs, and is never replaced. Choose another name.",
                                   output.string()));
    }
  }
}

std::string file_start(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return "";
  std::string start(4096, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError(
        fmt::format("Cannot make the folder {}: {}. Choose another path.", folder.string(), error.message()));
  }
}

int write_fully(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace fusescope
