#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fusescope {

struct WatchedStep {
  double ns = 0;
  bool compiled = false;  // Or captured a CUDA graph
  bool profiled = false;
  std::int64_t workers = 0;        // Of its DataLoader
  std::int64_t ready_batches = 0;  // That they have prefetched
};

// The steps whose times are the script's.
struct SteadySteps {
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t period = 1;  // Steps are averaged in blocks of this many, where some of each block are slow.
  std::optional<std::string> doubt;  // Why they are not steady
  bool keeps_compiling = false;
  bool lives_on_prefetch = false;  // Later steps may wait for the DataLoader.
};

// Empty while it is worth waiting for more steps. `most_compiles` is how many may compile before that counts
// as going on for ever. `start_ns` is given for steps that are only timed, and not traced afterwards: the
// more their start has cost, the more of them are taken, since that may spare another start.
[[nodiscard]] std::optional<SteadySteps> steady_steps(const std::vector<WatchedStep>& steps,
                                                      std::size_t most_compiles,
                                                      std::optional<double> start_ns = {});

// For a script that has ended, after at least one step.
[[nodiscard]] SteadySteps best_steps(const std::vector<WatchedStep>& steps, bool only_times = false);

}  // namespace fusescope
