#include <algorithm>

#include "core/model/strings.h"
#include "core/regions/compare/families.h"
#include "core/regions/compare/region_name.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {

Table families_view(const Run& run) {
  using Family = FamilyFigures;
  const std::vector<Family> rows = family_figures(run);
  TableBuilder table("families", rows);
  table.primary("family", "Family", "The id that regions with the same ops share at any size.",
                &Family::family);
  table.primary("name", "Name", "That of its worst region.",
                [](const Family& row) { return region_name(*row.worst.region); });
  table.primary("subject", "Subject", "The provider that loses or wins.",
                [](const Family& row) { return row.worst.subject; });
  table.primary("rival", "Rival", "The provider that the subject is set against.",
                [](const Family& row) { return row.worst.rival; });
  table.primary(
      "lost_us", "Lost", Unit::kMicroseconds,
      "The gaps of its regions in which the subject is firmly slower, over one step of every model.",
      &Family::lost_us);
  table.primary("won_us", "Won", Unit::kMicroseconds, "The same where the subject is firmly faster.",
                &Family::won_us);
  table.primary("regions", "Regions", Unit::kCount, "Its sizes.", &Family::regions);
  table.primary("calls", "Calls", Unit::kCount, "In one step of every model.", &Family::calls);
  table.primary("worst", "Worst region", "The region in which the subject loses most.",
                [](const Family& row) { return row.worst.region->id; });
  table.primary("models", "Models", "The merged runs that have it.",
                [](const Family& row) { return row.models.empty() ? Cell() : Cell(row.models); });
  return table.take();
}

Table sizes_view(const Run& run) {
  std::vector<const Region*> rows;
  for (const Region& region : run.regions) {
    if (region.calls_at_size) rows.push_back(&region);
  }
  const auto measured_as = [](const Region* region) { return region->measured_as.value_or(region->id); };
  std::ranges::sort(
      rows, {}, [&](const Region* own) { return std::pair(measured_as(own), total_bytes(own->traffic)); });
  TableBuilder table("sizes", rows);
  table.primary("region", "Region", "One size of a piece whose shapes change from call to call.",
                &Region::id);
  table.primary("name", "Name", "What it does.", [](const Region* own) { return region_name(*own); });
  table.primary("measured_as", "Measured as", "The size that stands for it, and has its calls.", measured_as);
  table.primary("calls", "Calls", Unit::kCount, "At this very size, in all captured steps.",
                &Region::calls_at_size);
  table.primary("bytes", "Bytes", Unit::kBytes, "Read plus written.",
                [](const Region* own) { return total_bytes(own->traffic); });
  table.primary("largest", "Largest tensor", "Its dtype and shape.", [](const Region* own) {
    const auto largest = std::ranges::max_element(own->traffic, {}, &Traffic::bytes);
    return largest == own->traffic.end() ? Cell() : Cell(largest->layout.str());
  });
  return table.take();
}

}  // namespace fusescope
