#include "core/system/janitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

namespace fusescope {
namespace {

[[noreturn]] void outlive_parent(int lifeline, const std::function<void()>& tidy) {
  // Its own session and name put it out of reach of Ctrl-C and `killall fusescope`.
  setsid();
  prctl(PR_SET_NAME, "janitor");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) static_cast<void>(std::signal(signal, SIG_IGN));
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDERR_FILENO + 1);
  char unused = 0;
  while (read(STDIN_FILENO, &unused, 1) < 0 && errno == EINTR) {
  }
  try {
    tidy();
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

Janitor::Janitor(const std::function<void()>& tidy) {
  std::array<int, 2> ends{-1, -1};
  pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "Cannot start a process");
  if (pid_ == 0) {
    close(ends[1]);
    outlive_parent(ends[0], tidy);
  }
  close(ends[0]);
  lifeline_ = ends[1];
}

Janitor::~Janitor() {
  close(lifeline_);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace fusescope
