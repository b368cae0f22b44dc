#pragma once

#include <csignal>

namespace fusescope::divert {

// Returns false for a signal that is meant for the program.
using SignalHandler = bool (*)(const siginfo_t& info, ucontext_t& context);

// For SIGSYS or SIGSEGV. The program can then set its own handler, which gets what ours declines.
void take_signal(int number, SignalHandler handler);

}  // namespace fusescope::divert
