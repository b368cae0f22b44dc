#pragma once

#include "core/model/run.h"

// What in a provider's kernels can make them slower than another's. docs/explaining.md gives the rules.
namespace fusescope {

// One that brings others with it comes before them.
enum class Flaw : std::uint8_t {
  kDoublePrecision,
  kSpills,
  kFewBlocks,
  kUncoalesced,
  kBankConflicts,
  kRecomputation,
  kWideIndices,
  kNarrowAccesses,
  kInstructions,
  kOccupancy,
  kLastWave
};
constexpr auto names_of(Flaw /*unused*/) {
  return name_list("double precision", "spills", "few blocks", "uncoalesced", "bank conflicts",
                   "recomputation", "64-bit indexing", "narrow accesses", "instructions", "occupancy",
                   "last wave");
}

struct FlawEvidence {
  Flaw flaw;
  std::string text;  // It follows the loser's name.
};

// Those of the kernel that loses most, if its counterpart is not known to share them.
[[nodiscard]] std::vector<FlawEvidence> flaws_of(const Run& run, const Region& region,
                                                 const Measurement& loser, const Measurement& winner);

}  // namespace fusescope
