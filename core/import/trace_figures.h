#pragma once

#include "core/import/chrome_trace.h"
#include "core/import/readers.h"
#include "core/model/json.h"
#include "core/trace/steps.h"

namespace fusescope {

// Reads a file that torch.profiler has just written. `header` gets all but its events.
[[nodiscard]] ChromeTrace read_events(const std::filesystem::path& path, Json& header);

// What a tool's user can do to get what a trace lacks.
struct Profiler {
  const char* for_work;
  const char* for_steps;
  const char* for_ops;
  const char* for_shapes;
  const char* for_stacks;
  bool sees_start_up = false;  // Whether it traces a whole program, unless it is told otherwise
};

[[nodiscard]] inline std::string rank_suffix(std::optional<std::int64_t> rank) {
  return rank ? ", rank " + std::to_string(*rank) : "";
}

// Adds the trace to the file's run, or if it is large, some of its steps.
void keep_trace(Trace trace, const std::vector<StepSpan>& steps, Imported& file);

// Adds the kernels of each device to the file's run, as they are in `work`.
void add_kernel_profiles(const Join& join, std::span<const Work> work, const std::vector<StepSpan>& steps,
                         Imported& file);

// Adds all that a named trace gives: kernels, real steps, and the trace itself.
void add_trace(Trace trace, const Profiler& profiler, const std::optional<std::string>& device_name,
               Imported& file);

}  // namespace fusescope
