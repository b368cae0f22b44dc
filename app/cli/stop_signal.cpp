#include "app/cli/stop_signal.h"

#include <csignal>

namespace fusescope::cli {
namespace {

volatile std::sig_atomic_t stop_requested = 0;

}  // namespace

std::function<bool()> watch_for_stop() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    static_cast<void>(std::signal(signal, [](int) { stop_requested = 1; }));
  }
  return [] { return stop_requested != 0; };
}

void stop_watching() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) static_cast<void>(std::signal(signal, SIG_DFL));
}

}  // namespace fusescope::cli
