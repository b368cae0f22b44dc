#include "core/trace/scope_tree.h"

#include <algorithm>

#include "core/model/error.h"

namespace fusescope {
namespace {

constexpr std::size_t kDeepestNesting = 1000;

}  // namespace

void ScopeTree::begin(std::int64_t thread, std::string_view name, double time_ns) {
  if (!main_thread_) main_thread_ = thread;
  std::vector<Open>& stack = stacks_[thread];
  if (stack.size() >= kDeepestNesting) throw InputError("its scopes are nested more than 1000 deep");
  const bool is_parallel = stack.empty() && thread != *main_thread_;
  const std::vector<Open>& above = is_parallel ? stacks_[*main_thread_] : stack;
  const std::optional<std::int64_t> parent = above.empty() ? std::nullopt : std::optional(above.back().scope);
  const auto [position, is_new] =
      positions_.try_emplace({parent.value_or(-1), is_parallel, std::string(name)}, std::ssize(scopes_));
  if (is_new) scopes_.push_back({std::string(name), parent, is_parallel});
  stack.push_back({position->second, time_ns});
}

void ScopeTree::end(std::int64_t thread, std::string_view name, double time_ns) {
  std::vector<Open>& stack = stacks_[thread];
  const auto open = std::find_if(stack.rbegin(), stack.rend(), [&](const Open& entry) {
    return name.empty() || scopes_[entry.scope].name == name;
  });
  if (open == stack.rend()) {
    ++unpaired_;
    return;
  }
  HostScope& scope = scopes_[open->scope];
  ++scope.count;
  scope.total_ns += std::max(0.0, time_ns - open->start_ns);
  unpaired_ += open - stack.rbegin();
  stack.erase(std::prev(open.base()), stack.end());
}

std::int64_t ScopeTree::unpaired() const {
  std::int64_t count = unpaired_;
  for (const auto& [thread, stack] : stacks_) count += std::ssize(stack);
  return count;
}

std::vector<HostScope> ScopeTree::scopes(double least_share) const {
  // A scope that never ended took at least as long as its children.
  std::vector<HostScope> all = scopes_;
  std::vector<double> children_ns(all.size());
  double whole_ns = 0;
  for (std::size_t index = all.size(); index-- > 0;) {
    HostScope& scope = all[index];
    scope.total_ns = std::max(scope.total_ns, children_ns[index]);
    if (!scope.parallel) (scope.parent ? children_ns[*scope.parent] : whole_ns) += scope.total_ns;
  }
  std::vector<HostScope> kept;
  std::vector<std::optional<std::int64_t>> positions(all.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    HostScope& scope = all[index];
    if (scope.total_ns < least_share * whole_ns || (scope.parent && !positions[*scope.parent])) continue;
    if (scope.parent) scope.parent = positions[*scope.parent];
    positions[index] = std::ssize(kept);
    kept.push_back(std::move(scope));
  }
  return kept;
}

}  // namespace fusescope
