#include "core/report/results.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/regions/compare/comparison.h"
#include "core/regions/cut/source.h"
#include "core/views/cells.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"
#include "core/views/wording.h"

namespace fusescope {
namespace {

Column& column_of(Table& table, std::string_view key) { return table.columns[table.column_index(key)]; }

Table without_region(Table table) {
  column_of(table, "region").primary = false;
  return table;
}

// Enough of the run for the views of one region.
Run part_of(const Run& run, const Comparison& comparison) {
  Run part{.devices = run.devices, .regions = {*comparison.region}, .copies = run.copies};
  for (const Measurement* measurement : comparison.measurements) part.measurements.push_back(*measurement);
  for (const KernelProfile& profile : run.kernel_profiles) {
    if (profile.context != Context::kStep && profile.context != Context::kImported)
      part.kernel_profiles.push_back(profile);
  }
  return part;
}

Table numbered(Table regions) {
  regions.columns.insert(regions.columns.begin(),
                         {"place", "#", Unit::kCount, true, "The region's place by gap, largest first."});
  std::int64_t place = 0;
  for (auto& row : regions.rows) {
    const Cell cell = ++place;
    row.insert(row.begin(), cell);
  }
  return regions;
}

// Joins each provider's cold and warm row into one.
Table provider_timings(const Run& run) {
  const Table timings = timings_view(run);
  const Table cold = timings.where("cache", kCold);
  const Table warm = timings.where("cache", kWarm);
  Table joined{timings.name, {}, std::vector<std::vector<Cell>>(cold.rows.size())};
  const auto add = [&](const Table& from, std::string_view key) -> Column& {
    const std::size_t column = from.column_index(key);
    for (std::size_t row = 0; row < joined.rows.size(); ++row)
      joined.rows[row].push_back(from.rows.at(row)[column]);
    return joined.columns.emplace_back(from.columns[column]);
  };
  for (const char* key : {"region", "provider"}) add(cold, key);
  for (const auto& [from, cache, title] : {std::tuple{&cold, kCold, "Cold"}, {&warm, kWarm, "Warm"}}) {
    Column& column = add(*from, "device_us");
    column.key = fmt::format("{}_us", cache);
    column.title = title;
    column.help = fmt::format("Device time with a {} cache. {}", cache, column.help);
  }
  for (const char* key : {"wall_us", "wall_iqr_us"}) add(warm, key);
  for (const char* key : {"gb_per_s", "peak_percent"}) add(cold, key).help += " From the cold time.";
  add(cold, "copy_percent").primary = false;
  for (const char* key : {"peak_memory_bytes", "kernels", "checked", "status", "program", "note"})
    add(cold, key);
  return joined;
}

Table kernel_table(const Run& run, Table rows) {
  Table kernels = with_distinct_labels(std::move(rows));
  column_of(kernels, "bytes").title = "Bytes (modelled)";
  column_of(kernels, "bytes").help += " For one launch.";
  column_of(kernels, "context").primary = !run.kernel_profiles.empty() && !run.regions.empty();
  column_of(kernels, "median_us").primary = true;  // Bytes and GB/s are per launch, as this is.
  return kernels;
}

Table source_table(const Region& region) {
  TableBuilder table("source", region.source);
  table.primary("source", "Source", Unit::kText, "The line with the most work comes first.", place_text);
  table.primary("text", "Code", Unit::kText, "The line as it was when the run was recorded.",
                &SourceLine::text);
  table.primary("file", "Path", Unit::kText, "The file's path on the machine that recorded the run.",
                &SourceLine::file);
  return table.take();
}

// One unreadable definition must not hide the run's timings.
std::vector<Listing> programs_of(const Region& region) {
  try {
    const RegionSource source = source_of(region);
    std::vector<Listing> programs;
    if (source.aten) programs.push_back({"ATen program", *source.aten});
    if (source.nvfuser) programs.push_back({"nvFuser definition", *source.nvfuser});
    return programs;
  } catch (const std::exception& error) {
    return {{"Unreadable program", error.what()}};
  }
}

std::string verdict_sentence(const Table& regions, std::size_t row) {
  const auto text = [&](std::string_view key) { return text_at(regions, row, key); };
  if (!is_known(regions.at(row, "verdict")))
    return "No verdict: it needs valid times from a subject and a rival.";
  std::string sentence = "With a cold cache: " + text("verdict");
  if (is_known(regions.at(row, "ratio"))) sentence += ", ratio " + text("ratio");
  if (is_known(regions.at(row, "ratio_low"))) {
    sentence += fmt::format(" (interval {} to {})", text("ratio_low"), text("ratio_high"));
  }
  return sentence + fmt::format(", gap {} per step. {}.",
                                text_with_unit(regions.at(row, "gap_us"), Unit::kMicroseconds),
                                text("cause"));
}

std::string failure_sentences(const Table& timings) {
  std::string text;
  for (std::size_t row = 0; row < timings.rows.size(); ++row) {
    const std::string status = text_at(timings, row, "status");
    if (status != Status().text())
      text += fmt::format("\n{} has no times: {}", text_at(timings, row, "provider"), status);
  }
  return text;
}

void name_pairs(RunResults& results) {
  Table& regions = results.regions;
  std::vector<std::string> pairs;
  for (std::size_t row = 0; row < regions.rows.size(); ++row) {
    if (!is_known(regions.at(row, "rival"))) continue;
    std::string pair =
        fmt::format("{} over {}", text_at(regions, row, "subject"), text_at(regions, row, "rival"));
    if (std::ranges::count(pairs, pair) == 0) pairs.push_back(std::move(pair));
  }
  if (pairs.empty()) return;
  results.pair_note = pairs.size() > 1 ? " A ratio is the verdict's first provider over its second."
                                       : fmt::format(" Ratios are {}.", pairs.front());
}

void add_problem_notes(RunResults& results) {
  const Table handicaps = results.problems.where("kind", "decomposed ops");
  for (std::size_t row = 0; row < handicaps.rows.size(); ++row) {
    results.caveats.push_back(quoted_code(text_at(handicaps, row, "message")));
  }
  std::vector<std::string> counts;
  for (const char* severity : {"error", "warning"}) {
    const std::size_t count = results.problems.where("severity", severity).rows.size();
    if (count > 0) counts.push_back(fmt::format("{} {}{}", count, severity, count == 1 ? "" : "s"));
  }
  if (!counts.empty()) {
    results.doubts =
        fmt::format("This run has {}: some data is missing or doubtful.", fmt::join(counts, " and "));
  }
}

std::string machine_text(const Run& run, const Table& facts) {
  std::vector<std::string> parts;
  const Table devices = facts.where("section", "device");
  parts.reserve(devices.rows.size());
  for (std::size_t row = 0; row < devices.rows.size(); ++row) parts.push_back(text_at(devices, row, "value"));
  if (parts.empty() && !run.real_steps.empty())
    return run.real_steps.front().device_name.value_or(run.real_steps.front().device);
  return parts.empty() ? "No device was measured." : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

std::optional<std::size_t> RunResults::row_of(const std::string& region) const {
  const auto found =
      std::ranges::find_if(comparisons, [&](const Comparison& entry) { return entry.region->id == region; });
  return found == comparisons.end() ? std::nullopt : std::optional<std::size_t>(found - comparisons.begin());
}

std::string RunResults::ratio_note(const TimeKind& kind) const {
  return fmt::format("{}, per call.{}", kind.title, pair_note);
}

std::string RunResults::heading_of(const std::string& region) const {
  const std::optional<std::size_t> row = row_of(region);
  if (!row) return region;
  const Region& found = *comparisons.at(*row).region;
  return fmt::format("#{} {} ({})", *row + 1, text_at(regions, *row, "name"), region) +
         (found.source.empty() ? "" : ", " + text_at(regions, *row, "source"));
}

RegionResults region_results(const Run& run, const RunResults& results, std::size_t row) {
  const Region& region = *results.comparisons.at(row).region;
  const Run part = part_of(run, results.comparisons.at(row));
  RegionResults own{
      .id = region.id,
      .heading = results.heading_of(region.id),
      .ops = text_at(results.regions, row, "ops"),
      .programs = programs_of(region),
      .timings = without_region(provider_timings(part)),
      .source = source_table(region),
      .kernels = without_region(kernel_table(part, kernels_view(part)).where("context", "isolated")),
      .traffic = without_region(traffic_view(part))};
  own.verdict = verdict_sentence(results.regions, row) + failure_sentences(own.timings);
  column_of(own.kernels, "context").primary = false;
  column_of(own.traffic, "bytes").title = "Bytes (modelled)";
  return own;
}

RunResults results_of(const Run& run, const ResultLimits& limits) {
  LongestKernels kernels =
      limits.kernels == SIZE_MAX ? LongestKernels{kernels_view(run)} : longest_kernels(run, limits.kernels);
  const std::size_t all_kernels = std::max(kernels.all_rows, kernels.table.rows.size());
  RunResults results{.command = run.fact("run", "command").value_or("-"),
                     .summary = summary_view(run),
                     .comparisons = compare_regions(run),
                     .kernels = with_region_names(kernel_table(run, std::move(kernels.table)), run),
                     .problems = problems_view(run),
                     .facts = facts_view(run),
                     .all_kernels = all_kernels};
  results.comparisons.resize(std::min(results.comparisons.size(), limits.regions));
  results.regions = numbered(named_regions(regions_table(run, results.comparisons), results.comparisons));
  if (std::ranges::count(view_names(), "configs") > 0) {
    if (Table configs = make_view(run, "configs"); !configs.rows.empty())
      results.configs = std::move(configs);
  }
  // The long list of versions goes last.
  const auto is_version = [section = results.facts.column_index("section")](const std::vector<Cell>& row) {
    return std::get<std::string>(row[section]) == "version";
  };
  std::ranges::stable_sort(results.facts.rows, {}, is_version);
  results.machine = machine_text(run, results.facts);
  name_pairs(results);
  add_problem_notes(results);
  const std::vector<std::string> providers = providers_of(run);
  results.comparison = comparison_plot(results.regions, providers);
  results.bandwidth = bandwidth_plot(results.kernels, run.devices);
  return results;
}

}  // namespace fusescope
