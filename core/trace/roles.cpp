#include "core/trace/roles.h"

#include <set>

#include "core/model/strings.h"
#include "core/ops/library_ops.h"
#include "core/ops/op_traits.h"
#include "core/ops/results.h"
#include "core/ops/work_kind.h"

namespace fusescope {
namespace {

Role role_of_mark(std::string_view name) {
  if (name == "input") return Role::kLoader;
  if (name == "forward") return Role::kForward;
  if (name == "backward") return Role::kBackward;
  if (name == "optimizer") return Role::kOptimizer;
  if (name == kCompileMark) return Role::kCompile;
  return name == kCompiledCallMark ? Role::kCompiledCall : Role::kNone;
}

Role role_of_call(std::string_view name) {
  if (is_one_of(name, {"Activity Buffer Request", "Buffer Flush", kProfilersWorkCall}))
    return Role::kProfilersWork;
  if (contains(name, " ")) return Role::kNone;  // Other overheads lie inside calls.
  if (contains(name, "Synchronize") || (contains(name, "Memcpy") && !contains(name, "Async")))
    return Role::kSyncCall;
  if (contains(name, "Free") && !contains(name, "Async")) return Role::kRelease;
  if (contains_any(
          name, {"Malloc", "Alloc", "Free", "MemMap", "MemUnmap", "MemCreate", "MemRelease", "MemSetAccess"}))
    return Role::kAllocation;
  return contains_any(name, {"Launch", "Memcpy", "Memset"}) ? Role::kLaunchCall : Role::kNone;
}

Role role_of_frame(const Label& frame) {
  if (frame.code != Code::kFramework) return Role::kNone;
  if (frame.name == "compile_wrapper") return Role::kCompiledCall;
  return frame.name == "_engine_run_backward" ||
                 (frame.name == "backward" && frame.file.ends_with("_tensor.py"))
             ? Role::kBackward
             : Role::kNone;
}

bool moves_no_data(std::string_view name) {
  static const std::vector<std::string_view> kNames = split_words(
      "_local_scalar_dense _reshape_alias _unsafe_view alias as_strided chunk contiguous detach expand "
      "expand_as "
      "flatten is_nonzero item lift_fresh mT movedim narrow numpy_T permute reshape resize resolve_conj "
      "resolve_neg "
      "result_type select set slice split split_with_sizes squeeze t to transpose type_as unbind unflatten "
      "unfold "
      "unsqueeze view view_as view_as_complex view_as_real");
  static const std::set<std::string_view> kKnown(kNames.begin(), kNames.end());
  return kKnown.contains(name) || contains(name, "empty");
}

Role role_of_op(const std::string& name) {
  if (const std::string aten = aten_name(name); !aten.empty()) {
    if (is_library_call(aten)) return Role::kLibraryCall;
    if (has_known_effects(aten)) return Role::kModelledOp;
    return moves_no_data(aten) ? Role::kNone : Role::kOtherOp;
  }
  if (name.starts_with("triton_") || name.starts_with("cpp_")) return Role::kModelledOp;
  if (name.starts_with("autograd::engine") || name.starts_with("torch::autograd::") ||
      (contains(name, "Backward") && !contains(name, "::")))
    return Role::kBackwardNode;
  const bool is_bookkeeping = contains_any(name, {"profiler::", "inductor::", "torch::distributed::"});
  return contains(name, "::") && !is_bookkeeping ? Role::kOtherOp : Role::kNone;
}

}  // namespace

Role role_of(const Label& label) {
  const std::string& name = label.name;
  if (label.kind == ScopeKind::kPhase) return role_of_mark(name);
  if (label.kind == ScopeKind::kApi) return role_of_call(name);
  if (label.kind == ScopeKind::kFrame) return role_of_frame(label);
  if (label.kind == ScopeKind::kModule) return Role::kForward;
  if (label.kind == ScopeKind::kStep) return Role::kNone;
  // Older traces do not tell annotations from ops.
  if (name.starts_with("enumerate(DataLoader)")) return Role::kLoader;
  if (name.starts_with("Optimizer.step#") || name.starts_with("Optimizer.zero_grad#"))
    return Role::kOptimizer;
  if (name.ends_with("(dynamo_timed)") || is_one_of(name, {"dynamo", "entire_frame_compile"}))
    return Role::kCompile;
  if (name.starts_with("Torch-Compiled Region")) return Role::kCompiledCall;
  if (name == kGraphOp) return Role::kGraph;
  if (name.starts_with("gloo:")) return Role::kCollective;
  if (label.kind == ScopeKind::kOp) return role_of_op(name);
  return name.starts_with("nccl:") ? Role::kNone : Role::kUsersMark;
}

}  // namespace fusescope
