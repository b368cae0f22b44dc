#include "core/report/text.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/pages/tables.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

std::string csv_field(const Cell& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "true" : "false";
  if (std::holds_alternative<std::monostate>(cell)) return "";
  const auto* items = std::get_if<std::vector<std::string>>(&cell);
  std::string text =
      items != nullptr ? fmt::format("{}", fmt::join(*items, " ")) : std::get<std::string>(cell);
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

// Each region's own figures stand once, on the line of its first provider.
Table ranking_table(const Table& regions, const Table& timings) {
  Table repeated{.columns = regions.columns};
  for (std::size_t row = 0, region = 0; row < timings.rows.size(); ++row) {
    const bool is_first = row == 0 || timings.at(row, "region") != timings.at(row - 1, "region");
    while (regions.at(region, "region") != timings.at(row, "region")) ++region;
    repeated.rows.push_back(is_first ? regions.rows[region] : std::vector<Cell>(regions.columns.size(), ""));
  }
  Table table;
  append_columns(table, repeated, {"name", "region", "source", "calls", "ratio", "verdict", "gap_us"});
  append_columns(table, timings,
                 {"provider", "cold_us", "gb_per_s", "peak_percent", "kernels", "wall_us", "wall_iqr_us",
                  "peak_memory_bytes", "status"});
  column_of(table, "name").title = "Region";
  column_of(table, "region").title = "Id";
  column_of(table, "cold_us").title = "Device";
  return table;
}

}  // namespace

Table with_names_first(Table table, const Run& run) {
  if (table.name != "regions") {
    const bool has_regions = std::ranges::count(table.columns, "region", &Column::key) > 0;
    return has_regions ? with_region_names(std::move(table), run) : table;
  }
  std::vector<Comparison> comparisons;
  comparisons.reserve(table.rows.size());
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    const auto& id = std::get<std::string>(table.at(row, "region"));
    comparisons.push_back(compare(run, *std::ranges::find(run.regions, id, &Region::id)));
  }
  return named_regions(std::move(table), comparisons);
}

std::string table_csv(const Table& table) {
  std::vector<std::string> fields;
  fields.reserve(table.columns.size());
  for (const Column& column : table.columns) fields.push_back(csv_field(column.key));
  std::string text = fmt::format("{}\n", fmt::join(fields, ","));
  for (const auto& row : table.rows) {
    std::ranges::transform(row, fields.begin(), csv_field);
    text += fmt::format("{}\n", fmt::join(fields, ","));
  }
  return text;
}

std::string contents_text(const Run& run) {
  std::string text;
  for (const Fact& fact : run.facts) {
    if (fact.section == "file") text += paragraph_text(fact.name + ": " + fact.value);
  }
  std::vector<std::string> filled;
  for (const std::string& view : view_names()) {
    if (const std::size_t rows = count_rows(run, view)) filled.push_back(fmt::format("{} ({})", view, rows));
  }
  return text + paragraph_text(fmt::format("Views with rows: {}.", fmt::join(filled, ", ")));
}

std::string summary_text(const Table& summary) {
  constexpr std::size_t kNumberColumns = 3;  // As "1. "
  std::string text;
  for (std::size_t row = 0; row < summary.rows.size(); ++row)
    text += paragraph_text(std::get<std::string>(summary.at(row, "finding")), kNumberColumns);
  return text;
}

std::string summary_text(const Run& run) { return summary_text(summary_view(run)); }

std::string ranking_text(const Run& run) {
  const Table regions = regions_view(run);
  std::string text = table_text(ranking_table(regions, provider_timings(run)));
  const std::vector<std::string> pairs = compared_pairs(regions);
  text +=
      "\n" + paragraph_text("Device time is with a cold cache; wall time is warm and includes host work.");
  if (!pairs.empty()) {
    text +=
        paragraph_text(fmt::format("Ratio and verdict are {}{}.", fmt::join(pairs, ", or "),
                                   pairs.size() > 1 ? "; the regions view names each region's pair" : ""));
  }
  return text;
}

}  // namespace fusescope
