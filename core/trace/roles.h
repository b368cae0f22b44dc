#pragma once

#include <cstdint>
#include <string_view>

#include "core/model/trace.h"

namespace fusescope {

// Names of kPhase scopes, besides those of the phases.
inline constexpr std::string_view kCompileMark = "compile";
inline constexpr std::string_view kCompiledCallMark = "compiled call";

// The name of an API call that stands for whatever a profiler does on the script's thread.
inline constexpr std::string_view kProfilersWorkCall = "Profiler overhead";

// What a scope means to a step. All that is known of PyTorch's names is in role_of().
enum class Role : std::uint8_t {
  kNone,
  kLoader,
  kForward,
  kBackward,      // The whole call
  kBackwardNode,  // One node of autograd's graph
  kOptimizer,
  kCompile,
  kCompiledCall,
  kGraph,        // One compiled graph
  kCollective,   // On a thread of its own, where it is the CPU that communicates
  kUsersMark,    // record_function
  kLibraryCall,  // These three are ops that do work.
  kModelledOp,
  kOtherOp,
  kProfilersWork,
  kSyncCall,  // These four are API calls.
  kAllocation,
  kRelease,
  kLaunchCall
};

[[nodiscard]] Role role_of(const Label& label);

[[nodiscard]] inline bool does_work(Role role) {
  return role == Role::kLibraryCall || role == Role::kModelledOp || role == Role::kOtherOp;
}

}  // namespace fusescope
