#include "core/pages/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/ops/kernel_label.h"
#include "core/regions/compare/region_name.h"
#include "core/views/cells.h"
#include "core/views/sweep_tables.h"
#include "core/views/views.h"
#include "core/views/wording.h"

namespace fusescope {

Table first_rows(const Table& table, std::size_t count) {
  const auto end = table.rows.begin() + static_cast<std::ptrdiff_t>(std::min(count, table.rows.size()));
  return {table.name, table.columns, {table.rows.begin(), end}};
}

Table without(Table table, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) column_of(table, key).primary = false;
  return table;
}

void append_columns(Table& table, const Table& from, std::initializer_list<std::string_view> keys) {
  table.rows.resize(from.rows.size());
  for (const std::string_view key : keys) {
    table.columns.push_back(from.columns[from.column_index(key)]);
    for (std::size_t row = 0; row < from.rows.size(); ++row) table.rows[row].push_back(from.at(row, key));
  }
}

Cell verdict_cell(const Comparison& comparison, const std::optional<Verdict>& verdict) {
  return verdict ? Cell(verdict_text(comparison, *verdict)) : Cell();
}

Table named_regions(Table regions, const std::vector<Comparison>& comparisons) {
  const std::size_t id = regions.column_index("region");
  const std::size_t name = regions.column_index("name");
  const std::size_t verdict = regions.column_index("verdict");
  regions.columns[id].title = "Id";
  regions.columns[name].title = "Region";
  regions.columns[regions.column_index("direction")].primary = false;  // The name has it.
  std::swap(regions.columns[id], regions.columns[name]);
  for (std::size_t row = 0; row < regions.rows.size(); ++row) {
    std::swap(regions.rows[row][id], regions.rows[row][name]);
    regions.rows[row][verdict] = verdict_cell(comparisons.at(row), comparisons.at(row).verdict);
  }
  return regions;
}

std::vector<std::string> compared_pairs(const Table& regions) {
  std::vector<std::string> pairs;
  for (std::size_t row = 0; row < regions.rows.size(); ++row) {
    const std::string pair = text_at(regions, row, "subject") + " over " + text_at(regions, row, "rival");
    if (is_known(regions.at(row, "rival")) && std::ranges::count(pairs, pair) == 0) pairs.push_back(pair);
  }
  return pairs;
}

Table with_region_names(Table table, const Run& run) {
  std::map<std::string_view, std::pair<const Region*, Cell>> names;
  for (const Region& region : run.regions) names[region.id].first = &region;
  const auto id = static_cast<std::ptrdiff_t>(table.column_index("region"));
  table.columns[id].title = "Id";
  table.columns.insert(table.columns.begin() + id, {"region_name", "Region", Unit::kText,
                                                    table.columns[id].primary, "What the region does."});
  for (std::vector<Cell>& row : table.rows) {
    const auto* region = std::get_if<std::string>(&row[id]);
    const auto found = region == nullptr ? names.end() : names.find(*region);
    if (found != names.end() && !is_known(found->second.second))
      found->second.second = region_name(*found->second.first);
    row.insert(row.begin() + id, found == names.end() ? Cell() : found->second.second);
  }
  return table;
}

Table provider_timings(const Run& run) {
  const Table timings = timings_view(run);
  const Table cold = timings.where("cache", kCold);
  const Table warm = timings.where("cache", kWarm);
  Table joined{timings.name};
  append_columns(joined, cold, {"region", "provider"});
  for (const auto& [from, cache, title] : {std::tuple{&cold, kCold, "Cold"}, {&warm, kWarm, "Warm"}}) {
    append_columns(joined, *from, {"device_us"});
    Column& column = joined.columns.back();
    column = {fmt::format("{}_us", cache), title, column.unit, true,
              fmt::format("Device time with a {} cache. {}", cache, column.help)};
  }
  append_columns(joined, warm, {"wall_us", "wall_iqr_us"});
  append_columns(joined, cold,
                 {"gb_per_s", "peak_percent", "copy_percent", "peak_memory_bytes", "kernels", "checked",
                  "status", "program", "note"});
  for (const char* key : {"gb_per_s", "peak_percent"}) column_of(joined, key).help += " From the cold time.";
  return without(std::move(joined), {"region", "copy_percent"});
}

Table kernel_table(const Run& run, Table kernels) {
  const std::size_t full = kernels.column_index("kernel");
  const std::size_t label = kernels.column_index("label");
  std::vector<std::string_view> names;
  names.reserve(kernels.rows.size());
  for (const std::vector<Cell>& row : kernels.rows) names.emplace_back(std::get<std::string>(row[full]));
  std::vector<std::string> labels = distinct_labels(names);
  for (std::size_t row = 0; row < labels.size(); ++row) kernels.rows[row][label] = std::move(labels[row]);
  column_of(kernels, "bytes").title = "Bytes (modelled)";
  column_of(kernels, "bytes").help += " For one launch.";
  column_of(kernels, "context").primary = !run.kernel_profiles.empty() && !run.regions.empty();
  column_of(kernels, "median_us").primary = true;  // Bytes and GB/s are per launch, as this is.
  return kernels;
}

Table triton_table(const SweepCurves& curves) {
  Table table{curves.sweep->name, {{.key = curves.sweep->x_name}}};
  for (const Curve& curve : curves.curves) {
    table.columns.push_back(
        {.key = curve.label + (curves.headline_unit ? " (" + *curves.headline_unit + ")" : "")});
  }
  for (const double x : curves.sizes) {
    std::vector<Cell>& row = table.rows.emplace_back(1, size_cell(x));
    for (const Curve& curve : curves.curves) {
      const CurvePoint* point = curve.at(x);
      Cell& cell = row.emplace_back();
      if (point != nullptr && point->*curves.headline) cell = (point->*curves.headline)->value;
    }
  }
  return table;
}

}  // namespace fusescope
