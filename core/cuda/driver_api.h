#pragma once

#include <cuda.h>

#include "core/cuda/library.h"

namespace fusescope::cuda {

const Library& driver_library();
// Throws MeasureError, naming the call and the error.
void check(CUresult result, const char* call);

}  // namespace fusescope::cuda

#define FUSESCOPE_DRIVER(function, ...)                                                                  \
  ::fusescope::cuda::check(FUSESCOPE_SYMBOL(::fusescope::cuda::driver_library(), function)(__VA_ARGS__), \
                           #function)
