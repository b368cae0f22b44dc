#include "core/regions/cut/constants.h"

#include <fmt/core.h>

#include <set>

namespace fusescope {
namespace {

std::string as_nvfuser_prints(double value) { return fmt::format("{:.6g}", value); }

template <typename Visit>
void visit_numbers(Json& json, const Visit& visit) {
  if (json.is_number()) return visit(json);
  if (!json.is_structured()) return;
  for (Json& item : json) visit_numbers(item, visit);
}

template <typename Visit>
void visit_constants(Program& program, const Visit& visit) {
  for (Op& op : program.ops) {
    visit_numbers(op.args, visit);
    visit_numbers(op.kwargs, visit);
  }
}

}  // namespace

void restore_exact_constants(RegionDefinition& definition) {
  if (!definition.aten || !definition.nvfuser) return;
  std::map<std::string, std::set<double>> exact_values;
  visit_constants(*definition.aten, [&](const Json& number) {
    exact_values[as_nvfuser_prints(number.get<double>())].insert(number.get<double>());
  });
  visit_constants(*definition.nvfuser, [&](Json& number) {
    if (!number.is_number_float()) return;
    const std::set<double>& candidates = exact_values[as_nvfuser_prints(number.get<double>())];
    if (candidates.size() == 1) number = *candidates.begin();
  });
}

}  // namespace fusescope
