#include "core/trace/op_links.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/ops/traced_op.h"
#include "core/trace/roofline.h"

namespace fusescope {

RealStep within_module(RealStep step, const std::string& path) {
  std::set<std::string> inside{path};
  for (const TracedModule& module : step.modules) {  // Parents come first.
    if (module.parent && inside.contains(*module.parent)) inside.insert(module.path);
  }
  std::erase_if(step.ops, [&](const OpTotal& op) { return !op.module || !inside.contains(*op.module); });
  return step;
}

const Region* region_of(const Run& run, const RealStep& step, const OpTotal& op) {
  if (!op.source || is_arithmetic(op)) return nullptr;
  const auto module = std::ranges::find(step.modules, op.module, &TracedModule::path);
  const std::string name = aten_name(op.op.value_or(""));
  const Region* best = nullptr;
  std::tuple<bool, bool, std::ptrdiff_t, std::int64_t> best_fit;
  for (const Region& region : run.regions) {
    const auto line = std::ranges::find_if(region.source, [&](const SourceLine& own) {
      return own.line == op.source->line && own.file == op.source->file;
    });
    if (region.direction != name_of(op.phase) || line == region.source.end()) continue;
    // One line can be in several regions, as a norm is that fuses with different neighbours.
    const std::tuple fit{std::ranges::count(region.ops, name) > 0,
                         module != step.modules.end() && region.module_class == module->class_name,
                         region.source.begin() - line, region.calls};
    if (best != nullptr && fit <= best_fit) continue;
    best = &region;
    best_fit = fit;
  }
  return best;
}

}  // namespace fusescope
