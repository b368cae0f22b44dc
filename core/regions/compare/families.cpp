#include "core/regions/compare/families.h"

#include <algorithm>
#include <map>

namespace fusescope {

std::vector<FamilyFigures> family_figures(const Run& run) {
  using Name = std::optional<std::string>;
  std::map<std::tuple<std::string, Name, Name>, std::size_t> positions;
  std::vector<FamilyFigures> families;
  std::vector<double> worst_us;
  for (const Comparison& comparison : compare_regions(run)) {
    const Region& region = *comparison.region;
    const auto [position, is_new] =
        positions.try_emplace({region.family, comparison.subject, comparison.rival}, families.size());
    if (is_new) {
      families.push_back({region.family, comparison});
      worst_us.push_back(0);
    }
    FamilyFigures& family = families[position->second];
    std::int64_t calls = region.models.empty() ? region.calls : 0;
    for (const ModelCalls& model : region.models) {
      calls += model.calls;
      if (std::ranges::count(family.models, model.name) == 0) family.models.push_back(model.name);
    }
    ++family.regions;
    family.calls += calls;
    if (!comparison.verdict) continue;
    const double excess_us = static_cast<double>(calls) * (*comparison.device_us(*comparison.subject) -
                                                           *comparison.device_us(*comparison.rival));
    const double lost_us = comparison.verdict->word == Ruling::kSlower ? excess_us : 0;
    family.lost_us = family.lost_us.value_or(0) + lost_us;
    family.won_us =
        family.won_us.value_or(0) + (comparison.verdict->word == Ruling::kFaster ? -excess_us : 0);
    if (lost_us > worst_us[position->second]) {
      worst_us[position->second] = lost_us;
      family.worst = comparison;
    }
  }
  for (FamilyFigures& family : families) std::ranges::sort(family.models);
  std::ranges::stable_sort(families, std::greater{}, &FamilyFigures::lost_us);
  return families;
}

}  // namespace fusescope
