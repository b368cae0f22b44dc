#include "core/regions/cut/region.h"

#include <algorithm>

#include "core/ops/op_traits.h"
#include "core/privacy/contents.h"
#include "core/regions/cut/canonical.h"
#include "core/regions/cut/constants.h"
#include "core/regions/cut/identity.h"
#include "core/regions/cut/region_traffic.h"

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

// The distinct lines, those with most work first. Makes the ops point into them.
std::vector<SourceLine> rank_lines(const std::vector<SourceLine>& lines, RegionDefinition& definition) {
  std::vector<SourceLine> ranked;
  for (const SourceLine& line : lines) {
    if (std::ranges::count(ranked, line) == 0) ranked.push_back(line);
  }
  std::ranges::stable_sort(ranked, std::greater{},
                           [&](const SourceLine& line) { return std::ranges::count(lines, line); });
  if (!definition.aten) return ranked;
  for (Op& op : definition.aten->ops) {
    if (op.line) op.line = std::ranges::find(ranked, lines.at(*op.line)) - ranked.begin();
  }
  return ranked;
}

}  // namespace

std::optional<Region> make_region(RegionDefinition definition, const std::vector<SourceLine>& lines) {
  prune(definition);
  canonicalize(definition);
  restore_exact_constants(definition);
  std::vector<SourceLine> source = rank_lines(lines, definition);
  Json stored = definition;
  summarize_contents(stored);
  Region region{.id = region_id(definition),
                .family = region_family(definition),
                .device = definition.device,
                .ops = working_ops(definition),
                .source = std::move(source),
                .traffic = traffic_of(accesses_of(definition)),
                .definition = json_text(stored)};
  if (!definition.nvfuser && (region.ops.empty() || total_bytes(region.traffic).value_or(0) == 0))
    return std::nullopt;
  return region;
}

}  // namespace fusescope
