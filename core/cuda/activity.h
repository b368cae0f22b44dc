#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"

// Decodes CUPTI's activity records and joins them to our spans. Nothing here needs a GPU.
namespace fusescope::cuda {

// The start of one record, which is all that we read, with the text that its name pointed to.
struct RawRecord {
  std::vector<std::uint8_t> bytes;
  std::string name;
};

// Copies a record out of CUPTI's buffer. Empty for kinds that we do not use.
[[nodiscard]] std::optional<RawRecord> copy_record(const void* record);

// A stretch of host work whose launches belong together. It begins and ends with an API call.
struct Span {
  std::uint64_t id = 0;     // The external correlation id pushed for it
  std::int64_t end_ns = 0;  // On the steady clock, just after its last API call
};

struct Trace {
  std::vector<RawRecord> records;
  std::vector<Span> spans;
  std::size_t dropped_records = 0;
  // Local memory per thread, by correlation id. The kernel record has a field for it, but leaves it 0.
  std::map<std::uint32_t, std::int64_t> local_bytes;
};

// What the device did during one span, in launch order.
struct TracedCall {
  std::vector<Kernel> kernels;
  std::vector<std::int64_t> kernel_ns;
  std::optional<std::string> rejected;
  double busy_ns = 0;  // Launches that overlap count once.
};

// The unit of CUPTI's timestamps, from a trace whose two halves lie a millisecond or more apart.
// torch.profiler leaves CUPTI counting processor ticks. Empty if the trace is too noisy to tell.
// Throws MeasureError if the spans have no records.
[[nodiscard]] std::optional<double> ns_per_tick(const Trace& trace);

// One call per span.
[[nodiscard]] std::vector<TracedCall> join_trace(const Trace& trace, double ns_per_tick);

}  // namespace fusescope::cuda
