#pragma once

#include "core/cuda/activity.h"
#include "core/cuda/gpu.h"

struct CUpti_Subscriber_st;

namespace fusescope::cuda {

// Serial tracing times each kernel from outside, as Nsight Compute does, and lets no two overlap. Concurrent
// tracing keeps a program's own pace, but adds code to each kernel, which slows those with many short blocks.
enum class Tracing : std::uint8_t { kSerial, kConcurrent };

// Traces GPU activity with CUPTI for as long as it lives. There can be one at a time in a process.
class Tracer {
 public:
  // Throws MeasureError if another client holds CUPTI.
  Tracer(const Gpu& gpu, Tracing tracing);
  ~Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // Both wait for the GPU to be idle.
  void begin_span();
  void end_span();

  // Hands over the spans that ended since the last call.
  [[nodiscard]] Trace collect();

  // Traces a few empty spans for ns_per_tick().
  [[nodiscard]] Trace trace_clock();

 private:
  const Gpu& gpu_;
  Tracing tracing_;
  std::unique_ptr<CUpti_Subscriber_st, void (*)(CUpti_Subscriber_st*)> subscriber_;
  std::vector<Span> spans_;
  bool in_span_ = false;
};

}  // namespace fusescope::cuda
