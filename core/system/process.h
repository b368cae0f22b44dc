#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fusescope {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();

// As exec wants them: pointers into `strings`, then a null.
[[nodiscard]] std::vector<char*> c_strings(std::vector<std::string>& strings);

// Closes a file descriptor when it goes.
class Descriptor {
 public:
  // Throws std::system_error for -1, so that it can take the result of open() directly.
  explicit Descriptor(int descriptor);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

struct ProcessExit {
  bool succeeded = false;
  std::string description;  // "exit status 1" or "signal 11 (Segmentation fault)"
  int signal = 0;
};

// Replaces this process. Throws InputError if the command cannot be started.
[[noreturn]] void become(std::vector<std::string> command, const Environment& environment);

// What a child does to itself before it starts the command.
struct Confinement {
  int (*enter)() = nullptr;  // Returns 0 or an errno. It runs after a fork, so it must not allocate.
  std::string refusal;       // What its failure means
};

// A child in a process group of its own. The whole group is killed with this object, and the child dies
// with this process.
class Process {
 public:
  // `descriptors` maps the child's to ours. Whatever has the entry `mark`, NAME=VALUE, in its environment is
  // killed together with the group. Throws InputError if the command cannot be started.
  Process(const std::vector<std::string>& command, const Environment& environment,
          const std::map<int, int>& descriptors, std::string mark = {}, const Confinement& confinement = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Empty while it runs.
  [[nodiscard]] std::optional<ProcessExit> poll();
  // Stops the group, or lets it go on.
  void set_paused(bool is_paused) const;
  ProcessExit kill();

 private:
  pid_t pid_ = 0;
  std::string mark_;
  std::optional<ProcessExit> exit_;
};

}  // namespace fusescope
