#include "core/region/region.h"

#include <algorithm>

#include "core/region/canonical.h"
#include "core/region/identity.h"
#include "core/region/op_traits.h"
#include "core/region/traffic.h"

namespace fusescope {
namespace {

std::vector<std::string> working_ops(const RegionDefinition& definition) {
  const Layouts layouts = layouts_of(definition);
  std::vector<std::string> names;
  for (const Op& op : (definition.aten ? definition.aten : definition.nvfuser)->ops) {
    const bool works = definition.aten ? is_part(op, layouts) : op.target.starts_with("ops.");
    if (works) names.emplace_back(op_name(op.target));
  }
  return names;
}

}  // namespace

std::optional<Region> make_region(RegionDefinition definition) {
  prune(definition);
  canonicalize(definition);
  Region region{.id = region_id(definition),
                .family = region_family(definition),
                .device = definition.device,
                .ops = working_ops(definition),
                .traffic = traffic_of(accesses_of(definition)),
                .definition = json_text(definition)};
  if (!definition.nvfuser && (region.ops.empty() || total_bytes(region.traffic).value_or(0) == 0))
    return std::nullopt;
  return region;
}

std::vector<SourceLine> rank_source_lines(const std::vector<SourceLine>& line_of_each_op) {
  std::vector<SourceLine> lines;
  for (const SourceLine& line : line_of_each_op) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  std::ranges::stable_sort(lines, std::greater{},
                           [&](const SourceLine& line) { return std::ranges::count(line_of_each_op, line); });
  return lines;
}

}  // namespace fusescope
