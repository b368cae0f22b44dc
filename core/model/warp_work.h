#pragma once

#include <cstdint>

namespace fusescope {

inline constexpr std::int64_t kWarpThreads = 32;

// What the first warp of a kernel does, found by following its PTX.
struct WarpWork {
  bool is_whole = true;  // If not, a loop was left early, and only the proportions of the counts hold.
  std::int64_t instructions = 0;
  std::int64_t double_instructions = 0;
  std::int64_t special_instructions = 0;  // Exponentials, logarithms, roots and the like
  std::int64_t wide_index_products = 0;   // In 64 bits. A quotient counts as several.
  std::int64_t accesses = 0;              // Of global memory, but not those of one address for all threads
  std::int64_t access_bytes = 0;          // The sum of their widths
  // Of those whose addresses are known: the 32-byte sectors that they touch, and those that their bytes fill.
  std::int64_t sectors = 0;
  std::int64_t least_sectors = 0;
  // Likewise of shared memory: the passes over its banks, and those that it would take without conflicts.
  std::int64_t bank_passes = 0;
  std::int64_t least_bank_passes = 0;
  std::int64_t stack_bytes = 0;  // Local memory that the code asks for, which is no spill
};

}  // namespace fusescope
