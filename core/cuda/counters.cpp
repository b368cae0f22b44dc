#include "core/cuda/counters.h"

#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <array>
#include <cmath>
#include <map>

#include "core/cuda/cupti_api.h"
#include "core/cuda/quirks.h"
#include "core/model/error.h"

// Each call takes one struct that starts with its own size. This makes the call and gives the struct back.
#define FUSESCOPE_PROFILER(function, Params, ...)                           \
  ([&] {                                                                    \
    Params params{.structSize = Params##_STRUCT_SIZE, __VA_ARGS__};         \
    check(FUSESCOPE_SYMBOL(cupti_library(), function)(&params), #function); \
    return params;                                                          \
  }())

namespace fusescope::cuda {
namespace {

using Bytes = std::vector<std::uint8_t>;

// What depends on the chip alone. It takes long to make, so it is kept for the life of the process.
struct Metrics {
  std::array<const char*, 2> names{};
  CUpti_Profiler_Host_Object* host = nullptr;
  Bytes config;
};

Bytes availability_of(const Gpu& gpu) {
  const auto ask = [&](Bytes& image) {
    return FUSESCOPE_PROFILER(cuptiProfilerGetCounterAvailability,
                              CUpti_Profiler_GetCounterAvailability_Params, .ctx = gpu.context(),
                              .counterAvailabilityImageSize = image.size(),
                              .pCounterAvailabilityImage = image.data())
        .counterAvailabilityImageSize;
  };
  Bytes image;
  image.resize(ask(image));
  ask(image);
  return image;
}

Metrics make_metrics(const Gpu& gpu) {
  FUSESCOPE_PROFILER(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params);
  const char* chip = FUSESCOPE_PROFILER(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params,
                                        .deviceIndex = static_cast<std::size_t>(gpu.index()))
                         .pChipName;
  const Bytes availability = availability_of(gpu);
  Metrics metrics;
  metrics.host = FUSESCOPE_PROFILER(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params,
                                    .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = chip,
                                    .pCounterAvailabilityImage = availability.data())
                     .pHostObject;
  const auto counters =
      FUSESCOPE_PROFILER(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params,
                         .pHostObject = metrics.host, .metricType = CUPTI_METRIC_TYPE_COUNTER);
  metrics.names = dram_metrics({counters.ppMetricNames, counters.numMetrics});
  FUSESCOPE_PROFILER(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params,
                     .pHostObject = metrics.host, .ppMetricNames = metrics.names.data(),
                     .numMetrics = metrics.names.size());
  metrics.config.resize(FUSESCOPE_PROFILER(cuptiProfilerHostGetConfigImageSize,
                                           CUpti_Profiler_Host_GetConfigImageSize_Params,
                                           .pHostObject = metrics.host)
                            .configImageSize);
  FUSESCOPE_PROFILER(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params,
                     .pHostObject = metrics.host, .configImageSize = metrics.config.size(),
                     .pConfigImage = metrics.config.data());
  return metrics;
}

Metrics& metrics_of(const Gpu& gpu) {
  static std::map<int, Metrics> by_gpu;
  if (!by_gpu.contains(gpu.index())) by_gpu[gpu.index()] = make_metrics(gpu);
  return by_gpu[gpu.index()];
}

struct DisableProfiler {
  void operator()(CUpti_RangeProfiler_Object* profiler) const {
    CUpti_RangeProfiler_Disable_Params params{.structSize = CUpti_RangeProfiler_Disable_Params_STRUCT_SIZE,
                                              .pRangeProfilerObject = profiler};
    FUSESCOPE_SYMBOL(cupti_library(), cuptiRangeProfilerDisable)(&params);
  }
};

Bytes make_counter_data(CUpti_RangeProfiler_Object* profiler, Metrics& metrics, std::size_t ranges) {
  Bytes data(FUSESCOPE_PROFILER(cuptiRangeProfilerGetCounterDataSize,
                                CUpti_RangeProfiler_GetCounterDataSize_Params,
                                .pRangeProfilerObject = profiler, .pMetricNames = metrics.names.data(),
                                .numMetrics = metrics.names.size(), .maxNumOfRanges = ranges,
                                .maxNumRangeTreeNodes = static_cast<std::uint32_t>(ranges))
                 .counterDataSize);
  FUSESCOPE_PROFILER(cuptiRangeProfilerCounterDataImageInitialize,
                     CUpti_RangeProfiler_CounterDataImage_Initialize_Params, .pRangeProfilerObject = profiler,
                     .counterDataSize = data.size(), .pCounterData = data.data());
  return data;
}

std::vector<std::int64_t> bytes_in(const Bytes& data, Metrics& metrics) {
  const std::size_t ranges =
      FUSESCOPE_PROFILER(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params,
                         .pCounterDataImage = data.data(), .counterDataImageSize = data.size())
          .numTotalRanges;
  std::vector<std::int64_t> bytes;
  for (std::size_t range = 0; range < ranges; ++range) {
    std::array<double, 2> values{};
    FUSESCOPE_PROFILER(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params,
                       .pHostObject = metrics.host, .pCounterDataImage = data.data(),
                       .counterDataImageSize = data.size(), .rangeIndex = range,
                       .ppMetricNames = metrics.names.data(), .numMetrics = values.size(),
                       .pMetricValues = values.data());
    if (!std::isfinite(values[0] + values[1]))
      throw MeasureError("the GPU gave no value for its DRAM counters");
    bytes.push_back(std::llround(values[0] + values[1]));
  }
  return bytes;
}

}  // namespace

std::vector<std::int64_t> count_dram_bytes(const Gpu& gpu, std::size_t most_kernels,
                                           const std::function<void()>& work) {
  Metrics& metrics = metrics_of(gpu);
  Bytes data;
  const std::unique_ptr<CUpti_RangeProfiler_Object, DisableProfiler> owner(
      FUSESCOPE_PROFILER(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params, .ctx = gpu.context())
          .pRangeProfilerObject);
  CUpti_RangeProfiler_Object* profiler = owner.get();
  data = make_counter_data(profiler, metrics, most_kernels);
  // Both counters fit in one pass, so each kernel runs once, and finds the cache as the last one left it.
  FUSESCOPE_PROFILER(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params,
                     .pRangeProfilerObject = profiler, .configSize = metrics.config.size(),
                     .pConfig = metrics.config.data(), .counterDataImageSize = data.size(),
                     .pCounterDataImage = data.data(), .range = CUPTI_AutoRange,
                     .replayMode = CUPTI_UserReplay, .maxRangesPerPass = most_kernels, .numNestingLevels = 1,
                     .minNestingLevel = 1, .targetNestingLevel = 1);
  FUSESCOPE_PROFILER(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params,
                     .pRangeProfilerObject = profiler);
  work();
  gpu.synchronize();
  const auto stop = FUSESCOPE_PROFILER(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params,
                                       .pRangeProfilerObject = profiler);
  if (stop.isAllPassSubmitted == 0) throw MeasureError("this GPU cannot read both DRAM counters in one pass");
  FUSESCOPE_PROFILER(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params,
                     .pRangeProfilerObject = profiler);
  return bytes_in(data, metrics);
}

}  // namespace fusescope::cuda
