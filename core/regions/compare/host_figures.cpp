#include "core/regions/compare/host_figures.h"

#include <algorithm>
#include <map>

#include "core/model/strings.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

using Children = std::multimap<std::optional<std::int64_t>, std::int64_t>;

void add_children(const HostProfile& profile, const Children& children, std::optional<std::int64_t> parent,
                  const HostRow above,  // NOLINT(performance-unnecessary-value-param): `rows` grows
                  std::vector<HostRow>& rows) {
  constexpr std::size_t kLongestPath = 2000;
  std::vector<std::int64_t> own;
  for (auto [child, last] = children.equal_range(parent); child != last; ++child)
    own.push_back(child->second);
  std::ranges::stable_sort(own, std::greater{},
                           [&](std::int64_t index) { return profile.scopes[index].total_ns; });
  for (const std::int64_t index : own) {
    const HostScope& scope = profile.scopes[index];
    double self_ns = scope.total_ns;
    for (auto [child, last] = children.equal_range(index); child != last; ++child) {
      if (!profile.scopes[child->second].parallel) self_ns -= profile.scopes[child->second].total_ns;
    }
    rows.push_back(
        {&profile, scope.name,
         shortened(above.path.empty() ? scope.name : above.path + " > " + scope.name, kLongestPath),
         above.depth + 1, above.parallel || scope.parallel, scope.parallel, scope.count,
         scope.total_ns / 1000, std::max(0.0, self_ns) / 1000});
    add_children(profile, children, index, rows.back(), rows);
  }
}

}  // namespace

HostRow host_total(const HostProfile& profile) {
  HostRow row{&profile, "total"};
  if (const auto total_ns = median(profile.samples_ns); total_ns && profile.status.ok()) {
    row.count = std::ssize(profile.samples_ns);
    row.total_us = *total_ns / 1000;
  }
  return row;
}

std::vector<HostRow> host_rows(const HostProfile& profile) {
  Children children;
  for (std::int64_t index = 0; index < std::ssize(profile.scopes); ++index)
    children.emplace(profile.scopes[index].parent, index);
  std::vector<HostRow> rows{host_total(profile)};
  add_children(profile, children, std::nullopt, rows.front(), rows);
  // An imported trace has no calls with tracing off.
  if (!rows.front().total_us && rows.size() > 1) rows.erase(rows.begin());
  return rows;
}

}  // namespace fusescope
