#include "core/cuda/tracer.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "core/cuda/cupti_api.h"
#include "core/cuda/quirks.h"
#include "core/model/error.h"

namespace fusescope::cuda {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 20U;
constexpr auto kExternalKind =
    CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2;  // Kineto and nvFuser take the others.

auto kinds_for(Tracing tracing) {
  return std::array{
      tracing == Tracing::kSerial ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
      CUPTI_ACTIVITY_KIND_MEMCPY,
      CUPTI_ACTIVITY_KIND_MEMCPY2,
      CUPTI_ACTIVITY_KIND_MEMSET,
      CUPTI_ACTIVITY_KIND_DRIVER,
      CUPTI_ACTIVITY_KIND_RUNTIME,
      CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};
}

std::int64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct FilledBuffer {
  std::unique_ptr<std::uint8_t, decltype(&std::free)> data;
  std::size_t valid_bytes = 0;
};

// CUPTI's callbacks take no user pointer. This is never destroyed, because they can come during exit.
struct Inbox {
  std::mutex mutex;
  std::vector<FilledBuffer> buffers;
  std::map<std::uint32_t, CUfunction> launched;  // By correlation id
  std::uint64_t next_span_id = 1;
};

Inbox& inbox() {
  static auto* const kInbox = new Inbox;
  return *kInbox;
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) noexcept {
  *buffer = static_cast<std::uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                          std::size_t /*size*/, std::size_t valid_bytes) noexcept {
  const std::scoped_lock lock(inbox().mutex);
  inbox().buffers.push_back({{buffer, &std::free}, valid_bytes});
}

// Calling CUPTI with the mutex held can deadlock, so the buffers are taken out first.
std::vector<FilledBuffer> take_filled_buffers() {
  const std::scoped_lock lock(inbox().mutex);
  return std::exchange(inbox().buffers, {});
}

std::map<std::uint32_t, CUfunction> take_launched() {
  const std::scoped_lock lock(inbox().mutex);
  return std::exchange(inbox().launched, {});
}

void CUPTIAPI note_launch(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                          const void* data) noexcept {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  const bool is_extended =
      id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz;
  // The other launches all take the function first.
  CUfunction function = is_extended ? static_cast<const cuLaunchKernelEx_params*>(call.functionParams)->f
                                    : *static_cast<const CUfunction*>(call.functionParams);
  const std::scoped_lock lock(inbox().mutex);
  inbox().launched[call.correlationId] = function;
}

bool has_torch_profilers_clock() {
  std::uint64_t timestamp = 0;
  FUSESCOPE_CUPTI(cuptiGetTimestamp, &timestamp);
  utsname system{};
  uname(&system);
  timespec raw{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &raw);
  return !is_cuptis_own_clock(std::chrono::nanoseconds(timestamp),
                              {system.release, std::chrono::system_clock::now().time_since_epoch(),
                               std::chrono::seconds(raw.tv_sec) + std::chrono::nanoseconds(raw.tv_nsec)});
}

// Null after torch.profiler, which stays subscribed once it has finished but takes no more records.
CUpti_SubscriberHandle subscribe() {
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result =
      FUSESCOPE_SYMBOL(cupti_library(), cuptiSubscribe)(&subscriber, note_launch, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    if (has_torch_profilers_clock()) return nullptr;
    throw MeasureError(
        "Another profiler holds CUPTI in this process: Nsight, Proton, or nvFuser's own (NVFUSER_PROF). Run "
        "without it.");
  }
  check(result, "cuptiSubscribe");
  return subscriber;
}

void unsubscribe(CUpti_SubscriberHandle subscriber) {
  FUSESCOPE_SYMBOL(cupti_library(), cuptiUnsubscribe)(subscriber);
}

}  // namespace

const Library& cupti_library() {
  static const Library kLibrary({"libcupti.so.13", "libcupti.so.12"}, "Install a CUDA build of torch.");
  return kLibrary;
}

void check(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
    throw MeasureError(
        "the driver keeps the GPU's counters for administrators. Run as root, or load it with "
        "NVreg_RestrictProfilingToAdminUsers=0");
  }
  if (result == CUPTI_ERROR_HARDWARE_BUSY) {
    throw MeasureError("another process holds the GPU's counters. Stop Nsight, DCGM or other profilers");
  }
  const char* text = "unknown error";
  FUSESCOPE_SYMBOL(cupti_library(), cuptiGetResultString)(result, &text);
  throw MeasureError(fmt::format("{} failed: {}", call, text));
}

Tracer::Tracer(const Gpu& gpu, Tracing tracing)
    : gpu_(gpu), tracing_(tracing), subscriber_(subscribe(), unsubscribe) {
  for (const CUpti_CallbackId launch : kDriverLaunches) {
    if (subscriber_)
      FUSESCOPE_CUPTI(cuptiEnableCallback, 1, subscriber_.get(), CUPTI_CB_DOMAIN_DRIVER_API, launch);
  }
  FUSESCOPE_CUPTI(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
  for (const CUpti_ActivityKind kind : kinds_for(tracing_)) FUSESCOPE_CUPTI(cuptiActivityEnable, kind);
}

// Disables rather than finalizes, which is known to crash with CUDA graphs. Errors have nowhere to go.
Tracer::~Tracer() {
  std::uint64_t id = 0;
  if (in_span_) FUSESCOPE_SYMBOL(cupti_library(), cuptiActivityPopExternalCorrelationId)(kExternalKind, &id);
  for (const CUpti_ActivityKind kind : kinds_for(tracing_))
    FUSESCOPE_SYMBOL(cupti_library(), cuptiActivityDisable)(kind);
  FUSESCOPE_SYMBOL(cupti_library(), cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  take_filled_buffers();
  take_launched();
}

// The two waits are the API calls that carry the span's first and last correlation id.
void Tracer::begin_span() {
  FUSESCOPE_CUPTI(cuptiActivityPushExternalCorrelationId, kExternalKind, inbox().next_span_id++);
  in_span_ = true;
  gpu_.synchronize();
}

void Tracer::end_span() {
  gpu_.synchronize();
  Span span{.end_ns = steady_ns()};
  in_span_ = false;
  FUSESCOPE_CUPTI(cuptiActivityPopExternalCorrelationId, kExternalKind, &span.id);
  spans_.push_back(span);
}

Trace Tracer::trace_clock() {
  constexpr int kSpansPerHalf = 7;
  for (int span = 0; span < 2 * kSpansPerHalf; ++span) {
    if (span == kSpansPerHalf) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    begin_span();
    end_span();
  }
  return collect();
}

Trace Tracer::collect() {
  gpu_.synchronize();
  FUSESCOPE_CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  Trace trace{.spans = std::exchange(spans_, {})};
  FUSESCOPE_CUPTI(cuptiActivityGetNumDroppedRecords, nullptr, 0, &trace.dropped_records);
  const auto next_record = FUSESCOPE_SYMBOL(cupti_library(), cuptiActivityGetNextRecord);
  for (const FilledBuffer& buffer : take_filled_buffers()) {
    CUpti_Activity* record = nullptr;
    while (next_record(buffer.data.get(), buffer.valid_bytes, &record) == CUPTI_SUCCESS) {
      if (auto raw = copy_record(record)) trace.records.push_back(std::move(*raw));
    }
  }
  for (const auto& [id, function] : take_launched()) {
    if (const auto bytes = gpu_.local_bytes_of(function)) trace.local_bytes[id] = *bytes;
  }
  return trace;
}

}  // namespace fusescope::cuda
