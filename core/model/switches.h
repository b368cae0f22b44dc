#pragma once

#include <cstdint>

#include "core/model/names.h"

namespace fusescope {

// A change that can be made from outside a script. The module of its name in the Python package makes it.
enum class Switch : std::uint8_t {
  kCompile,
  kFusedOptimizer,
  kConstantMask,
  kCudaGraphs,
  kChannelsLast,
  kCudnnAutotuner,
  kCompiledClipping,
  kAttentionBackend,
  kLoaderWorkers,
  kLoaderPrefetch,
  kTf32,
  kAutocast,
  kThunder,
  kMaxAutotune,
  kCompilers,
  kThreads,
  kMalloc,
  kStaticCache,
  kPaddedSizes,
  kChunkedLoss,
  kRecompute,
  kOnePassOptimizer,
  kCompiledLayers,
  kCombinedKernels,
  kPersistentWorkers,
  kEagerGraphs
};
constexpr auto names_of(Switch /*unused*/) {
  return name_list("compile", "fused optimizer", "constant mask", "cuda graphs", "channels_last",
                   "cudnn autotuner", "compiled clipping", "attention backend", "loader workers",
                   "loader prefetch", "tf32", "autocast", "thunder", "max-autotune", "compilers", "threads",
                   "malloc", "static cache", "padded sizes", "chunked loss", "recompute",
                   "one-pass optimizer", "compiled layers", "combined kernels", "persistent workers",
                   "eager graphs");
}

}  // namespace fusescope
