#include "core/trace/cpu_work.h"

#include <algorithm>

namespace fusescope {
namespace {

struct Contents {
  std::int64_t work_ns = 0;
  bool has_library_call = false;
};

bool is_one_piece(Role role, const Scope& scope, const Contents& contents) {
  if (role == Role::kLibraryCall) return true;
  if (!does_work(role) || contents.has_library_call) return false;
  return role == Role::kModelledOp || 2 * contents.work_ns < scope.end_ns - scope.start_ns;
}

Work work_of(ScopeId id, std::int64_t start_ns, std::int64_t end_ns) {
  return {start_ns, end_ns, start_ns, nullptr, kNoScope, id};
}

// torch.profiler does not see Inductor's C++ kernels, so they are what lies between a graph's other ops.
void add_unseen_kernels(const ScopeIndex& index, const std::vector<ScopeId>& graphs,
                        std::vector<Work>& work) {
  const std::vector<Work> seen = work;
  for (const ScopeId graph : graphs) {
    std::int64_t from_ns = index.scope(graph).start_ns;
    for (auto inner = std::ranges::upper_bound(seen, graph, {}, &Work::op);
         inner != seen.end() && index.nearest(inner->op, Role::kGraph) == graph; ++inner) {
      if (inner->start_ns > from_ns) work.push_back(work_of(graph, from_ns, inner->start_ns));
      from_ns = inner->end_ns;
    }
    if (index.scope(graph).end_ns > from_ns)
      work.push_back(work_of(graph, from_ns, index.scope(graph).end_ns));
  }
}

}  // namespace

std::vector<Work> cpu_work(const ScopeIndex& index) {
  std::vector<ScopeId> ops;
  index.each(ScopeKind::kOp, [&](ScopeId id) { ops.push_back(id); });
  if (ops.empty()) return {};
  std::vector<Contents> contents(ops.size());
  const auto contents_of = [&](ScopeId id) -> Contents& { return contents[id - ops.front()]; };
  for (auto id = ops.rbegin(); id != ops.rend(); ++id) {
    if (index.parent(*id) == kNoScope) continue;
    const Scope& scope = index.scope(*id);
    Contents& outer = contents_of(index.parent(*id));
    outer.work_ns += does_work(index.role(*id)) ? scope.end_ns - scope.start_ns : contents_of(*id).work_ns;
    outer.has_library_call |= index.role(*id) == Role::kLibraryCall || contents_of(*id).has_library_call;
  }
  std::vector<Work> work;
  std::vector<ScopeId> graphs;
  bool sees_kernels = false;
  for (const ScopeId id : ops) {
    const Scope& scope = index.scope(id);
    const Role role = index.role(id);
    if (!work.empty() && index.scope(work.back().op).thread == scope.thread &&
        scope.start_ns < work.back().end_ns)
      continue;
    if (role != Role::kGraph && !is_one_piece(role, scope, contents_of(id))) continue;
    // The compiler runs ops on tensors without data.
    if (index.around(Role::kCompile, scope.thread, scope.start_ns) != kNoScope) continue;
    sees_kernels |= index.label(id).name.starts_with("cpp_");
    role == Role::kGraph ? graphs.push_back(id) : work.push_back(work_of(id, scope.start_ns, scope.end_ns));
  }
  if (!sees_kernels) add_unseen_kernels(index, graphs, work);
  index.each(ScopeKind::kAnnotation, [&](ScopeId id) {
    if (index.role(id) == Role::kCollective)
      work.push_back(work_of(id, index.scope(id).start_ns, index.scope(id).end_ns));
  });
  return work;
}

}  // namespace fusescope
