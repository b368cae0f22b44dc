#include "core/launch/divert/signals.h"

#include <pthread.h>

#include <array>
#include <cstdint>

#include "core/launch/divert/exports.h"
#include "core/launch/divert/kernel.h"

namespace fusescope::divert {
namespace {

struct TakenSignal {
  SignalHandler ours = nullptr;
  struct sigaction programs = {};
};

std::array<TakenSignal, 2> taken_signals;

TakenSignal& taken(int number) { return taken_signals[number == SIGSYS ? 0 : 1]; }

bool is_taken(int number) { return (number == SIGSYS || number == SIGSEGV) && taken(number).ours != nullptr; }

void on_signal(int number, siginfo_t* info, void* context) {
  const int error = errno;
  const bool was_ours = taken(number).ours(*info, *static_cast<ucontext_t*>(context));
  errno = error;
  const struct sigaction programs = taken(number).programs;
  if (was_ours || (programs.sa_handler == SIG_IGN && info->si_code <= 0)) return;
  if (programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) {
    const struct sigaction fatal = {};
    FUSESCOPE_HIDDEN(sigaction)(number, &fatal, nullptr);
    static_cast<void>(raise(number));
    return;
  }
  if ((programs.sa_flags & SA_RESETHAND) != 0) taken(number).programs = {};
  (programs.sa_flags & SA_SIGINFO) != 0 ? programs.sa_sigaction(number, info, context)
                                        : programs.sa_handler(number);
}

// The kernel kills a thread that has SIGSYS blocked when the filter raises it.
const sigset_t* without_sigsys(int how, const sigset_t* given, sigset_t& copy) {
  if (given == nullptr || how == SIG_UNBLOCK) return given;
  copy = *given;
  sigdelset(&copy, SIGSYS);
  return &copy;
}

}  // namespace

void take_signal(int number, SignalHandler handler) {
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  FUSESCOPE_HIDDEN(sigaction)(number, &ours, &taken(number).programs);
  taken(number).ours = handler;
  const std::uint64_t mask = std::uint64_t{1} << static_cast<unsigned>(number - 1);
  kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, 0, sizeof mask);
}

extern "C" {

int diverted_sigaction(int number, const struct sigaction* action, struct sigaction* old) {
  struct sigaction wanted = action != nullptr ? *action : decltype(wanted){};
  sigdelset(&wanted.sa_mask, SIGSYS);
  if (!is_taken(number))
    return FUSESCOPE_HIDDEN(sigaction)(number, action != nullptr ? &wanted : nullptr, old);
  if (old != nullptr) *old = taken(number).programs;
  if (action != nullptr) taken(number).programs = wanted;
  return 0;
}
FUSESCOPE_REPLACES(sigaction, diverted_sigaction);

sighandler_t diverted_signal(int number, sighandler_t handler) {
  if (!is_taken(number)) return FUSESCOPE_HIDDEN(signal)(number, handler);
  struct sigaction action = {};
  action.sa_handler = handler;
  diverted_sigaction(number, &action, &action);
  return action.sa_handler;
}
FUSESCOPE_REPLACES(signal, diverted_signal);

int diverted_sigprocmask(int how, const sigset_t* signals, sigset_t* old) {
  sigset_t copy;
  return FUSESCOPE_HIDDEN(sigprocmask)(how, without_sigsys(how, signals, copy), old);
}
FUSESCOPE_REPLACES(sigprocmask, diverted_sigprocmask);

int diverted_pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) {
  sigset_t copy;
  return FUSESCOPE_HIDDEN(pthread_sigmask)(how, without_sigsys(how, signals, copy), old);
}
FUSESCOPE_REPLACES(pthread_sigmask, diverted_pthread_sigmask);
}

}  // namespace fusescope::divert
