// The library is preloaded into every process of the script, and linked so that this runs before other code.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

#include "core/launch/divert/calls.h"
#include "core/launch/divert/exports.h"
#include "core/launch/divert/filter.h"
#include "core/launch/divert/kept.h"
#include "core/launch/divert/partial.h"
#include "core/launch/divert/signals.h"

namespace fusescope::divert {
namespace {

constexpr int kRaisedByFilter = 1;  // SYS_SECCOMP

bool make_trapped_call(const siginfo_t& info, ucontext_t& context) {
  if (info.si_code != kRaisedByFilter) return false;
#ifdef __x86_64__
  greg_t* given = context.uc_mcontext.gregs;
  given[REG_RAX] = divert_call(info.si_syscall, {given[REG_RDI], given[REG_RSI], given[REG_RDX],
                                                 given[REG_R10], given[REG_R8], given[REG_R9]});
#else
  auto* given = context.uc_mcontext.regs;
  given[0] = divert_call(info.si_syscall, {word(given[0]), word(given[1]), word(given[2]), word(given[3]),
                                           word(given[4]), word(given[5])});
#endif
  return true;
}

[[gnu::constructor]] void start(int /*count*/, char** /*arguments*/, char** environment) {
  attach_to_scratch(environment);
  take_signal(SIGSYS, make_trapped_call);
  // A process that a daemon has started for the script, as srun's are, has our variables but no filter.
  if (Filter::install() != 0) kernel(SYS_exit_group, 126);
  const rlimit no_core_dump{};
  kernel(SYS_prlimit64, 0, RLIMIT_CORE, &no_core_dump);
  keep_caches(environment);
  // The C library reads its standard input without our help.
  if (const Partial input = Partial::of(STDIN_FILENO)) static_cast<void>(input.fill_all());
}

}  // namespace

extern "C" int diverted_setenv(const char* name, const char* value, int replaces) {
  const int result = FUSESCOPE_HIDDEN(setenv)(name, value, replaces);
  if (result == 0) keep_caches(environ, name);
  return result;
}
FUSESCOPE_REPLACES(setenv, diverted_setenv);

}  // namespace fusescope::divert
