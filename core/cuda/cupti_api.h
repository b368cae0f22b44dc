#pragma once

#include <cupti.h>

#include <set>

#include "core/cuda/library.h"

namespace fusescope::cuda {

inline const std::set<CUpti_CallbackId> kDriverLaunches{
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel};

// The copy that torch loaded.
const Library& cupti_library();
// Throws MeasureError, naming the call and the error.
void check(CUptiResult result, const char* call);

}  // namespace fusescope::cuda

#define FUSESCOPE_CUPTI(function, ...)                                                                  \
  ::fusescope::cuda::check(FUSESCOPE_SYMBOL(::fusescope::cuda::cupti_library(), function)(__VA_ARGS__), \
                           #function)
