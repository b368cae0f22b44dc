#pragma once

#include <array>
#include <bitset>
#include <span>

#include "core/model/warp_work.h"
#include "core/regions/code/ptx.h"

namespace fusescope {

using LaneMask = std::bitset<kWarpThreads>;

// What is known of one register in the 32 threads of a warp.
struct Lanes {
  enum class Kind : std::uint8_t {
    kExact,
    kShifted,  // Known up to one number that all share, such as a pointer
    kUnknown
  };

  Kind kind = Kind::kUnknown;
  bool is_from_memory = false;  // Otherwise it follows from the launch's arguments and the thread's place.
  std::array<std::uint64_t, kWarpThreads> values{};

  [[nodiscard]] static Lanes all(std::uint64_t value);
  [[nodiscard]] bool is_exact() const { return kind == Kind::kExact; }
  [[nodiscard]] bool is_uniform() const;
};

// The bits of a type such as "s32" or "bf16x2". It is 0 for any other word.
[[nodiscard]] int type_bits(std::string_view word);

// The result of an instruction that touches no memory. Only integers and predicates are worked out.
[[nodiscard]] Lanes evaluate(const PtxInstruction& instruction, std::span<const Lanes> inputs);

}  // namespace fusescope
