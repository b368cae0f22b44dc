#pragma once

#include "core/launch/divert/kernel.h"

namespace fusescope::divert {

// Makes any system call as the script should see it. Returns what the kernel would.
long divert_call(long number, const Arguments& arguments);

// The same, as the C library reports it.
template <typename... Values>
long diverted(long number, const Values&... values) {
  return with_errno(divert_call(number, {word(values)...}));
}

}  // namespace fusescope::divert
