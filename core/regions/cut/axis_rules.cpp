#include "core/regions/cut/axis_rules.h"

#include <fmt/core.h>

#include <set>

#include "core/model/error.h"

namespace fusescope {

const Axes* AxisTrace::shape_of(const Json& argument) const {
  const auto found = is_ref(argument) ? shapes.find(argument["ref"]) : shapes.end();
  return found == shapes.end() ? nullptr : &found->second;
}

Json& AxisTrace::literal(Op& op, std::size_t position, const char* keyword) {
  if (op.kwargs.contains(keyword)) return op.kwargs[keyword];
  if (position < op.args.size()) return op.args[position];
  throw InputError(fmt::format("{} has no argument {}", op.target, keyword));
}

void AxisTrace::rewrite_as_lengths(Json& list, const Axes& axes) {
  rewrites.emplace_back([&list, axes, &solved = system] { list = solved.lengths(axes); });
}

std::size_t dim_index(const Json& dim, std::size_t rank) {
  const auto index = dim.get<std::int64_t>();
  return static_cast<std::size_t>(index < 0 ? index + static_cast<std::int64_t>(rank) : index);
}

Axes without_dims(const Axes& axes, const Json& dims) {
  std::set<std::size_t> dropped;
  for (const Json& dim : dims) dropped.insert(dim_index(dim, axes.size()));
  Axes kept;
  for (std::size_t dim = 0; dim < axes.size(); ++dim) {
    if (!dropped.contains(dim)) kept.push_back(axes[dim]);
  }
  return kept;
}

Axes permuted(const Axes& axes, const Json& dims) {
  Axes result;
  for (const Json& dim : dims) result.push_back(axes.at(dim_index(dim, axes.size())));
  return result;
}

}  // namespace fusescope
