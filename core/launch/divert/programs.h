#pragma once

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "core/launch/divert/path.h"

// The programs for which diverting cannot hold.
namespace fusescope::divert {

// What these start is no descendant of ours, or sees other folders, so its writes would be real.
[[nodiscard]] inline bool hands_work_to_others(std::string_view program) {
  constexpr std::array<std::string_view, 17> kNames{
      "ssh",  "pdsh",   "docker", "podman", "nerdctl",     "kubectl",     "sbatch",    "qsub", "bsub",
      "sudo", "enroot", "ray",    "tmux",   "systemd-run", "singularity", "apptainer", "rsh"};
  return std::ranges::find(kNames, name_of(program)) != kNames.end();
}

// No loader runs in such a program, so the library is not loaded into it.
[[nodiscard]] inline bool is_statically_linked(const Path& program) {
  const Opened file(open_privately(program, O_RDONLY | O_NONBLOCK));
  Elf64_Ehdr header{};
  if (kernel(SYS_pread64, file.get(), &header, sizeof header, 0) != sizeof header ||
      !std::string_view(reinterpret_cast<const char*>(header.e_ident), SELFMAG).starts_with(ELFMAG))
    return false;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    kernel(SYS_pread64, file.get(), &segment, sizeof segment, header.e_phoff + index * sizeof segment);
    if (segment.p_type == PT_INTERP) return false;
  }
  return !name_of(program).starts_with("ld-linux");
}

// Calls `accepts` with each place where a shell would look for the program, until it returns true.
template <typename Test>
bool search_for_program(std::string_view name, const char* folders, const Test& accepts) {
  if (name.find('/') != std::string_view::npos) return accepts(Path(name));
  for (std::string_view rest = folders != nullptr ? folders : "/bin:/usr/bin";;) {
    const std::string_view folder = first(rest, rest.find(':'));
    if (accepts(Path(folder.empty() ? "." : folder, "/", name))) return true;
    if (folder.size() == rest.size()) return false;
    rest = after(rest, folder.size() + 1);
  }
}

}  // namespace fusescope::divert
