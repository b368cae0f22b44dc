#include <exception>

#include "core/capi/fusescope.h"
#include "core/capi/reply.h"
#include "core/model/error.h"
#include "core/ops/traffic.h"
#include "core/regions/measure/devices.h"
#include "core/regions/measure/plain_copy.h"
#include "core/regions/measure/sampler.h"

namespace fusescope {
namespace {

// The part markers are called from inside a callback, which no exception may cross.
struct PartSession {
  CallTimer* timer = nullptr;
  std::exception_ptr failure;
};

thread_local PartSession part_session;

void mark_part(void (CallTimer::*mark)()) noexcept {
  try {
    if (part_session.timer != nullptr && !part_session.failure) (part_session.timer->*mark)();
  } catch (const std::exception&) {
    part_session.failure = std::current_exception();
  }
}

template <typename... Arguments>
std::function<void(Arguments...)> checked(int (*callback)(Arguments...)) {
  if (callback == nullptr) return {};
  return [callback](Arguments... arguments) {
    if (callback(arguments...) != 0) throw MeasureError("A callback failed.");
  };
}

Part part_of(const Json& json) {
  Part part{json.at("name"), json.at("segment")};
  read_if_present(json, "kernel_suffix", part.kernel_suffix);
  read_if_present(json, "config", part.config);
  part.traffic = traffic_of(json.at("accesses").get<std::vector<Access>>());
  for (const Json& launch : json.value("accesses_by_launch", Json::array())) {
    part.traffic_by_launch.push_back(traffic_of(launch.get<std::vector<Access>>()));
  }
  return part;
}

Workload workload_of(const FusescopeWorkload& callbacks, const Json& parts) {
  Workload workload{.run = checked(callbacks.run),
                    .restore = checked(callbacks.restore),
                    .compilations = callbacks.compilations,
                    .announce = checked(callbacks.announce)};
  for (const Json& part : parts) workload.parts.push_back(part_of(part));
  if (callbacks.run_native != nullptr) {
    workload.run = [callbacks](std::int64_t calls) {
      if (const char* failure = callbacks.run_native(callbacks.argument, calls)) throw MeasureError(failure);
    };
  }
  if (callbacks.run_parts != nullptr) {
    workload.run_parts = [run_parts = callbacks.run_parts](CallTimer& timer) {
      part_session = {&timer};
      const int status = run_parts();
      const std::exception_ptr failure = std::exchange(part_session, {}).failure;
      if (failure) std::rethrow_exception(failure);
      if (status != 0) throw MeasureError("A callback failed.");
    };
  }
  return workload;
}

SamplerOptions options_of(const Json& json) {
  SamplerOptions options;
  read_if_present(json, "precision", options.precision);
  read_if_present(json, "time_cap_s", options.time_cap_s);
  read_if_present(json, "most_samples", options.most_samples);
  read_if_present(json, "least_samples", options.least_samples);
  read_if_present(json, "counters", options.counters);
  read_if_present(json, "only", options.only);
  return options;
}

}  // namespace
}  // namespace fusescope

char* fusescope_sample(const char* request, const FusescopeWorkload* workloads, size_t count) {
  using namespace fusescope;
  return reply_with([&]() -> Json {
    const Json json = Json::parse(request);
    std::vector<Workload> converted;
    converted.reserve(count);
    for (size_t index = 0; index < count; ++index)
      converted.push_back(workload_of(workloads[index], json.at("parts").at(index)));
    TimedDevice& device = find_timed_device(json.at("device"));
    return sample(device, converted, options_of(json.value("options", Json::object())));
  });
}

const char* fusescope_copy(const void* plain_copy, int64_t calls) {
  try {
    fusescope::run_copy(*static_cast<const fusescope::PlainCopy*>(plain_copy), calls);
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string failure;
    failure = error.what();
    return failure.c_str();
  }
}

void fusescope_begin_part() { fusescope::mark_part(&fusescope::CallTimer::begin); }

void fusescope_end_part() { fusescope::mark_part(&fusescope::CallTimer::end); }

void fusescope_register_device(const char* type, int (*synchronize)(int), int (*flush_cache)(int)) {
  fusescope::register_device_type(type, fusescope::checked(synchronize), fusescope::checked(flush_cache));
}
