#include "core/views/arrivals.h"

#include <fmt/core.h>

#include <set>

#include "core/regions/compare/comparison.h"
#include "core/views/real_step_summary.h"
#include "core/views/wording.h"

namespace fusescope {

std::vector<std::string> arrival_lines(const Run& part, const std::map<std::string, Region>& regions) {
  constexpr std::size_t kStepLines = 2;
  std::vector<std::string> lines;
  // Regions take minutes more. Without any, the whole summary follows at once.
  if (!part.real_steps.empty() && !regions.empty() && part.real_steps.front().rank.value_or(0) == 0) {
    for (const SummaryLine& line : real_step_summary(part)) {
      if (lines.size() < kStepLines) lines.push_back(line.text);
    }
  }
  std::set<std::string> measured;
  for (const Measurement& measurement : part.measurements) {
    if (!regions.contains(measurement.region)) continue;
    measured.insert(measurement.region);
    if (measurement.status.has_failed()) {
      lines.push_back(fmt::format("{} on {}: {}", measurement.provider,
                                  region_title(regions.at(measurement.region)), measurement.status.text()));
    }
  }
  for (const std::string& id : measured) {
    const Comparison comparison = compare(part, regions.at(id));
    if (comparison.verdict && comparison.verdict->word == Ruling::kSlower && comparison.gap_us > 0) {
      lines.push_back(fmt::format("{}: {}.", region_title(regions.at(id)),
                                  verdict_text(comparison, *comparison.verdict)));
    }
  }
  return lines;
}

}  // namespace fusescope
