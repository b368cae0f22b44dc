#include "core/cuda/activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "core/cuda/cupti_api.h"
#include "core/model/error.h"
#include "core/stats/quantile.h"

namespace fusescope::cuda {
namespace {

// Later versions of these records only append fields, so one binary reads CUPTI 12 and 13.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using MemsetRecord = CUpti_ActivityMemset4;
using ApiRecord = CUpti_ActivityAPI;
using ExternalRecord = CUpti_ActivityExternalCorrelation;

template <typename Record>
Record decode(const RawRecord& raw) {
  Record record{};
  std::memcpy(&record, raw.bytes.data(), std::min(sizeof record, raw.bytes.size()));
  return record;
}

std::size_t size_of(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return offsetof(KernelRecord, name) + sizeof(KernelRecord::name);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return sizeof(CopyRecord);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(PeerCopyRecord);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(MemsetRecord);
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      return sizeof(ApiRecord);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
      return sizeof(ExternalRecord);
    default:
      return 0;
  }
}

bool launches_kernel(const ApiRecord& call) {
  static const std::set<CUpti_CallbackId> kRuntime{
      CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000,
      CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060,
      CUPTI_RUNTIME_TRACE_CBID_cudaLaunchCooperativeKernel_v9000};
  return call.returnValue == 0 &&
         (call.kind == CUPTI_ACTIVITY_KIND_DRIVER ? kDriverLaunches : kRuntime).contains(call.cbid);
}

struct DeviceWork {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  Kernel kernel;
};

// Everything is keyed by correlation id, which rises with each API call on any thread.
struct Decoded {
  std::multimap<std::uint32_t, DeviceWork> work;
  std::multimap<std::uint32_t, ApiRecord> calls;
  std::map<std::uint64_t, std::set<std::uint32_t>> correlations_of_span;
};

Kernel kernel_of(const KernelRecord& record, const std::string& mangled_name) {
  return {.name = boost::core::demangle(mangled_name.c_str()),
          .kind = "kernel",
          .grid = fmt::format("{}, {}, {}", record.gridX, record.gridY, record.gridZ),
          .block = fmt::format("{}, {}, {}", record.blockX, record.blockY, record.blockZ),
          .registers = record.registersPerThread,
          .shared_bytes = record.staticSharedMemory + record.dynamicSharedMemory};
}

const char* copy_name(std::uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
      return "Memcpy HtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
      return "Memcpy DtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
      return "Memcpy DtoD";
    default:
      return "Memcpy";
  }
}

template <typename Record>
void add_work(Decoded& decoded, const Record& record, Kernel kernel) {
  decoded.work.emplace(record.correlationId, DeviceWork{record.start, record.end, std::move(kernel)});
}

template <typename Record>
void add_transfer(Decoded& decoded, const Record& record, Kernel kernel, bool reads, bool writes) {
  const auto bytes = static_cast<std::int64_t>(record.bytes);
  if (reads) kernel.traffic.push_back({"source", "read", "", bytes, bytes});
  if (writes) kernel.traffic.push_back({"destination", "write", "", bytes, bytes});
  add_work(decoded, record, std::move(kernel));
}

void add_record(Decoded& decoded, const RawRecord& raw) {
  switch (decode<CUpti_Activity>(raw).kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return add_work(decoded, decode<KernelRecord>(raw), kernel_of(decode<KernelRecord>(raw), raw.name));
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto copy = decode<CopyRecord>(raw);
      return add_transfer(decoded, copy, {copy_name(copy.copyKind), "copy"},
                          copy.copyKind != CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                          copy.copyKind != CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return add_transfer(decoded, decode<PeerCopyRecord>(raw), {"Memcpy PtoP", "copy"}, true, false);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return add_transfer(decoded, decode<MemsetRecord>(raw), {"Memset", "memset"}, false, true);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION: {
      const auto link = decode<ExternalRecord>(raw);
      if (link.externalKind == CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2) {
        decoded.correlations_of_span[link.externalId].insert(link.correlationId);
      }
      return;
    }
    default:
      decoded.calls.emplace(decode<ApiRecord>(raw).correlationId, decode<ApiRecord>(raw));
  }
}

Decoded decode_all(const Trace& trace) {
  Decoded decoded;
  for (const RawRecord& raw : trace.records) add_record(decoded, raw);
  for (auto& [id, work] : decoded.work) {
    if (trace.local_bytes.contains(id)) work.kernel.spills = trace.local_bytes.at(id) / 4;
  }
  return decoded;
}

// Takes all ids between the span's first and last, so that launches from autograd's threads count too.
TracedCall join_span(const Span& span, const Decoded& decoded, double ns_per_tick) {
  TracedCall call;
  const auto ids = decoded.correlations_of_span.find(span.id);
  if (ids == decoded.correlations_of_span.end() || ids->second.size() < 2) {
    call.rejected = "CUPTI lost the records of a call";
    return call;
  }
  const std::uint32_t first = *ids->second.begin();
  const std::uint32_t last = *ids->second.rbegin();
  for (auto api = decoded.calls.lower_bound(first); api != decoded.calls.upper_bound(last); ++api) {
    if (launches_kernel(api->second) && !decoded.work.contains(api->first))
      call.rejected = "a kernel's record is missing";
  }
  std::vector<std::pair<std::uint32_t, DeviceWork>> launches(decoded.work.lower_bound(first),
                                                             decoded.work.upper_bound(last));
  // The kernels of a CUDA graph share one id.
  std::ranges::stable_sort(launches, {},
                           [](const auto& entry) { return std::pair(entry.first, entry.second.start); });
  std::multimap<std::uint64_t, std::uint64_t> ends_by_start;
  for (auto& [id, work] : launches) {
    ends_by_start.emplace(work.start, work.end);
    if (work.start == 0 || work.end < work.start) call.rejected = "a kernel's record has no times";
    call.kernels.push_back(std::move(work.kernel));
    call.kernel_ns.push_back(
        std::llround(static_cast<double>(static_cast<std::int64_t>(work.end - work.start)) * ns_per_tick));
  }
  for (std::uint64_t covered = 0; const auto& [start, end] : ends_by_start) {
    const std::uint64_t from = std::max(start, covered);
    covered = std::max(from, end);
    call.busy_ns += static_cast<double>(covered - from) * ns_per_tick;
  }
  return call;
}

}  // namespace

std::optional<RawRecord> copy_record(const void* record) {
  const CUpti_ActivityKind kind = static_cast<const CUpti_Activity*>(record)->kind;
  if (size_of(kind) == 0) return std::nullopt;
  const auto* start = static_cast<const std::uint8_t*>(record);
  RawRecord raw{{start, start + size_of(kind)}, {}};
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    raw.name = static_cast<const KernelRecord*>(record)->name;
  return raw;
}

// Each span's end is known on both clocks, so the slopes between distant spans give the unit.
std::optional<double> ns_per_tick(const Trace& trace) {
  const Decoded decoded = decode_all(trace);
  std::vector<std::pair<std::int64_t, std::uint64_t>> moments;  // Steady clock, CUPTI's clock
  for (const Span& span : trace.spans) {
    const auto ids = decoded.correlations_of_span.find(span.id);
    if (ids == decoded.correlations_of_span.end()) continue;
    const auto last = decoded.calls.find(*ids->second.rbegin());
    if (last != decoded.calls.end()) moments.emplace_back(span.end_ns, last->second.end);
  }
  if (moments.size() < 2 || moments.size() != trace.spans.size()) {
    throw MeasureError(
        "CUPTI returned no records of our own calls, so another profiler is taking them. Stop it, or measure "
        "in "
        "a fresh process.");
  }
  std::vector<double> slopes;
  for (std::size_t early = 0, late = (moments.size() + 1) / 2; late < moments.size(); ++early, ++late) {
    slopes.push_back(static_cast<double>(moments[late].first - moments[early].first) /
                     static_cast<double>(moments[late].second - moments[early].second));
  }
  constexpr double kSlopeNoise = 0.01;
  const double slope = *median(slopes);
  if (!std::isfinite(slope) || slope <= 0 || *interquartile_range(slopes) > kSlopeNoise * slope)
    return std::nullopt;
  return std::abs(slope - 1) < kSlopeNoise ? 1 : slope;
}

std::vector<TracedCall> join_trace(const Trace& trace, double ns_per_tick) {
  const Decoded decoded = decode_all(trace);
  std::vector<TracedCall> calls;
  for (const Span& span : trace.spans) {
    TracedCall& call = calls.emplace_back(join_span(span, decoded, ns_per_tick));
    if (trace.dropped_records > 0) call.rejected = "CUPTI dropped records";
  }
  return calls;
}

}  // namespace fusescope::cuda
