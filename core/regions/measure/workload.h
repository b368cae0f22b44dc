#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/model/measurement.h"

namespace fusescope {

class CallTimer;

// A piece of a provider's own partition: an eager op, an Inductor kernel or an nvFuser segment.
struct Part {
  std::string name;
  std::string segment;
  std::optional<std::string> kernel_suffix;  // How the name of the part's GPU kernel ends, if known
  std::optional<std::string> config;
  std::vector<Traffic> traffic;
  std::vector<std::vector<Traffic>> traffic_by_launch;  // Where it is known how several launches share it
};

// Something to time. Only `run` is required.
struct Workload {
  std::function<void(std::int64_t calls)> run;
  // Makes the arguments fresh for one more call. It is never timed.
  std::function<void()> restore;
  // Counts compilations. A sample during which it changes is rejected.
  std::function<std::int64_t()> compilations;
  // Called before each block of samples.
  std::function<void()> announce;
  // Makes one call, with the timer's begin() and end() around each part in turn. On a device with a
  // tracer, parts that have a kernel suffix are not marked.
  std::function<void(CallTimer&)> run_parts;
  std::vector<Part> parts;

  void prepare_call() const {
    if (restore) restore();
  }
};

}  // namespace fusescope
