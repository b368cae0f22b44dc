#include <algorithm>
#include <map>

#include "core/model/strings.h"
#include "core/views/host_tables.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

// The passes that people ask about, under the names that they use for them.
std::optional<std::string> pass_of(const HostRow& row) {
  static const std::map<std::string_view, std::string_view> kPasses{
      {"SegmentCandidateFinder::findSegments", "segment search"},
      {"Finding valid fusion segment solutions", "segment search"},
      {"PreSegmenter::runPass", "presegmentation"},
      {"GpuLower::lower", "lowering"},
      {"generateCudaKernel", "code generation"},
      {"executor_utils::NVRTC", "NVRTC"},
      {"GraphLowering.run", "lowering"},
      {"Scheduler.__init__", "fusion"},
      {"Scheduler.codegen", "code generation"},
      {"PyCodeCache.load_by_key_path", "compiling kernels"},
      {"CachingAutotuner.benchmark_all_configs", "autotuning"},
      {"_recursive_post_grad_passes", "graph passes"},
      {"_recursive_joint_graph_passes", "graph passes"},
      {"_recursive_pre_grad_passes", "graph passes"}};
  return kPasses.contains(row.scope) ? std::optional(std::string(kPasses.at(row.scope))) : std::nullopt;
}

void add_profile_columns(TableBuilder<HostRow>& table) {
  table.detail("profile", "Profile", "One kind of call, or an imported trace.",
               [](const HostRow& row) { return row.profile->name; });
  table.primary("region", "Region", "The region's id.",
                [](const HostRow& row) { return row.profile->region; });
  table.primary("provider", "Provider", "The compiler.",
                [](const HostRow& row) { return row.profile->provider; });
  table.primary(
      "mode", "Mode",
      "compile: the first call, with fresh caches. steady: later calls. dynamic: the first at a new size.",
      [](const HostRow& row) { return row.profile->mode; });
}

void add_status_columns(TableBuilder<HostRow>& table) {
  table.primary("status", "Status", "ok, or the reason why there is no time.",
                [](const HostRow& row) { return row.profile->status; });
  table.primary("note", "Note", "What the figure includes.",
                [](const HostRow& row) { return row.depth == 0 ? row.profile->note : std::nullopt; });
}

std::optional<std::string> main_passes(const HostRow& total) {
  constexpr std::size_t kMostPasses = 3;
  std::map<std::string, double> pass_us;
  for (const HostRow& row : host_rows(*total.profile)) {
    if (const auto pass = pass_of(row))
      pass_us[*pass + (row.parallel ? " (in parallel)" : "")] += *row.total_us;
  }
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [pass, us] : pass_us) ranked.emplace(us, pass);
  std::vector<std::string> parts;
  for (const auto& [us, pass] : ranked) {
    if (parts.size() < kMostPasses || pass == "segment search") parts.push_back(pass + " " + time_text(us));
  }
  return parts.empty() ? std::nullopt : std::optional(joined(parts, ", "));
}

}  // namespace

Table host_table(const std::vector<HostRow>& rows) {
  TableBuilder table("host", rows);
  add_profile_columns(table);
  table.primary("depth", "Depth", Unit::kCount,
                "0 is the total, with tracing off. Deeper rows are from one traced call.", &HostRow::depth);
  table.primary("scope", "Scope", "The compiler's own name for a piece of its work.", &HostRow::scope);
  table.primary("pass", "Pass", "The common name of a main pass.", pass_of);
  table.primary("count", "Count", Unit::kCount, "Entries into the scope. For the total, its samples.",
                &HostRow::count);
  table.primary("total_us", "Total", Unit::kMicroseconds,
                "The time in the scope. For the total, the median until a call returns.", &HostRow::total_us);
  table.primary("self_us", "Self", Unit::kMicroseconds,
                "The same without the scopes that its own thread entered.", &HostRow::self_us);
  table.primary("parallel", "Parallel",
                "Whether it ran on other threads. Such time is summed over them, and is not elapsed time.",
                &HostRow::parallel);
  add_status_columns(table);
  table.detail("path", "Path", "The scopes that lead to it.", &HostRow::path);
  return table.take();
}

Table host_totals(const Run& run) {
  std::vector<HostRow> rows;
  std::ranges::transform(run.host_profiles, std::back_inserter(rows), host_total);
  TableBuilder table("host totals", rows);
  add_profile_columns(table);
  table.primary("total_us", "Host", Unit::kMicroseconds,
                "The median time until a call returns, with tracing off.", &HostRow::total_us);
  table.primary("count", "Samples", Unit::kCount, "The samples behind it.", &HostRow::count);
  table.primary("passes", "Main passes, traced", "Tracing inflates nvFuser's.", main_passes);
  add_status_columns(table);
  return table.take();
}

Table host_view(const Run& run) {
  std::vector<HostRow> rows;
  for (const HostProfile& profile : run.host_profiles)
    std::ranges::move(host_rows(profile), std::back_inserter(rows));
  return host_table(rows);
}

}  // namespace fusescope
