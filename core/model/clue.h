#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/names.h"
#include "core/model/source_line.h"

// What only the running script can tell, and no trace holds.
namespace fusescope {

// Each says what its `what` and `amount` are.
enum class ClueKind : std::uint8_t {
  kAnomalyMode,      // These three have `tried_ratio`, if the script's loop ran some steps without them.
  kDeterminism,      //
  kThreads,          // How many torch uses
  kCores,            // How many the process may use
  kDebugSetting,     // Its name, such as that of an environment variable
  kPageFaults,       // Per step. `time_ns` is the time in the kernel.
  kFreeMemory,       // The bytes that the device had left at the peak
  kLoop,             // The package that runs the loop
  kLoader,           // These three are where they were made, and name the package that did it.
  kOptimizer,        // A loader's `time_ns` is what one process takes for a batch.
  kEmbedding,        //
  kLoaderPart,       // A transform, function or line, and its share of a batch's time
  kUnfusable,        // An optimizer has tensors that torch's fused ones refuse.
  kCheckpoint,       // The line that asks for recomputation
  kMasked,           // The share of the positions that are padding
  kBeyondLongest,    // The share that lies beyond the longest sample of its batch
  kGrowingPrompt,    // The mean length of tokens that grow by one from call to call
  kUnusedGradient,   // A module, and the bytes of its weights that get gradients and never change
  kNeedlessBackward  // A module that runs before all that is trained
};
constexpr auto names_of(ClueKind /*unused*/) {
  return name_list("anomaly mode", "determinism", "threads", "cores", "debug setting", "page faults",
                   "free memory", "loop", "loader", "optimizer", "embedding", "loader part", "unfusable",
                   "checkpoint", "masked", "beyond longest", "growing prompt", "unused gradient",
                   "needless backward");
}

struct Clue {
  ClueKind kind = ClueKind::kLoop;
  std::optional<std::string> what;
  std::optional<SourceLine> source;   // In the script's own code
  std::optional<std::string> module;  // Or the class of an optimizer
  double amount = 0;
  std::vector<std::int64_t> sizes;  // Of a mask: its samples and their length
  std::optional<double> time_ns;
  std::optional<double> tried_ratio;  // The step without the setting over the step with it
};

// One of the first few calls of a model with certain shapes, together with its backward.
struct ShapedCall {
  std::int64_t step = 0;
  std::int64_t callee = 0;  // Equal numbers mean the same model in the same mode,
  std::int64_t shapes = 0;  // and the same shapes too.
  bool is_first = false;
  double elements = 0;
  double host_ns = 0;
  std::optional<SourceLine> source;
};

}  // namespace fusescope
