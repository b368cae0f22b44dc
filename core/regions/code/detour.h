#pragma once

#include "core/regions/code/ptx.h"

namespace fusescope {

// The code between a branch and the first instruction at which all of its ways meet again. A compiler may
// put that code anywhere in the text.
struct Detour {
  std::vector<std::size_t> places;
  std::size_t end = 0;  // The number of instructions stands for the kernel's end.
};

[[nodiscard]] bool is_branch(const PtxInstruction& instruction);
[[nodiscard]] std::size_t target_of(const PtxKernel& code, const PtxInstruction& branch);
[[nodiscard]] Detour detour_from(const PtxKernel& code, std::size_t branch);

}  // namespace fusescope
