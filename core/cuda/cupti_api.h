#pragma once

#include <cupti.h>

#include "core/cuda/library.h"

namespace fusescope::cuda {

// The copy that torch loaded.
const Library& cupti_library();
// Throws MeasureError, naming the call and the error.
void check(CUptiResult result, const char* call);

}  // namespace fusescope::cuda

#define FUSESCOPE_CUPTI(function, ...)                                                                  \
  ::fusescope::cuda::check(FUSESCOPE_SYMBOL(::fusescope::cuda::cupti_library(), function)(__VA_ARGS__), \
                           #function)
