// Lets Python trace torch's work with our Tracer, and saves the raw records as a fixture.
#include <fstream>

#include "core/cuda/tracer.h"
#include "tests/core/trace_json.h"

namespace {

std::unique_ptr<fusescope::cuda::Tracer> tracer;
fusescope::Json fixture;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void trace_start() {
  static const fusescope::cuda::Gpu kGpu(0);
  tracer = std::make_unique<fusescope::cuda::Tracer>(kGpu, fusescope::cuda::Tracing::kConcurrent);
  fixture = {{"clock", tracer->trace_clock()}};
}

void trace_begin_span() { tracer->begin_span(); }

void trace_end_span() { tracer->end_span(); }

void trace_save(const char* path) {
  fixture["calls"] = tracer->collect();
  tracer.reset();
  std::ofstream(path) << fixture << '\n';
}
}
#pragma GCC visibility pop
