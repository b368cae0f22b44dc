#include <algorithm>

#include "core/regions/compare/causes.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {

Table causes_view(const Run& run) {
  using Row = GapSplit;
  std::vector<Row> rows;
  for (const Comparison& comparison : compare_regions(run))
    std::ranges::move(split_gap(run, comparison), std::back_inserter(rows));
  TableBuilder table("causes", rows);
  table.primary("region", "Region", "The region's id.", [](const Row& row) { return row.region->id; });
  table.primary("basis", "Basis", "Cold device time, or wall time.", &Row::basis);
  table.primary("loser", "Loser", "The slower of subject and rival, on this basis.", &Row::loser);
  table.primary("winner", "Winner", "The faster one.", &Row::winner);
  table.primary("gap_us", "Gap", Unit::kMicroseconds, "Per step. The next four add up to it.", &Row::gap_us);
  table.primary("host_us", "Host", Unit::kMicroseconds,
                "Waiting for the host. On the CPU, time outside kernels.", &Row::host_us);
  table.primary("launch_us", "Launches", Unit::kMicroseconds,
                "Starting more kernels, and the gaps between them.", &Row::launch_us);
  table.primary("traffic_us", "Traffic", Unit::kMicroseconds,
                "Moving more bytes. It is 0 where a kernel's bytes are unknown.", &Row::traffic_us);
  table.primary("kernel_us", "Kernels", Unit::kMicroseconds, "The rest: slower code for the same bytes.",
                &Row::kernel_us);
  table.primary("main", "Main cause", "The largest of the four.", &Row::main_cause);
  table.primary("flaws", "Flaws", "What the kernel that loses most does worse than its counterpart.",
                [](const Row& row) {
                  std::vector<std::string> names;
                  names.reserve(row.flaws.size());
                  for (const FlawEvidence& evidence : row.flaws) names.emplace_back(name_of(evidence.flaw));
                  return names;
                });
  return table.take();
}

}  // namespace fusescope
