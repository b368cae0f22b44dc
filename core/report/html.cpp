#include "core/report/html.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/model/strings.h"
#include "core/report/markup.h"
#include "core/report/overview.h"
#include "core/report/results.h"
#include "core/report/sections.h"
#include "core/views/cells.h"
#include "core/views/diff.h"
#include "embedded/pictures_js.h"
#include "embedded/plot_mustache.h"
#include "embedded/report_css.h"
#include "embedded/report_js.h"
#include "embedded/report_mustache.h"

namespace fusescope {
namespace {

constexpr std::size_t kPixelsPerRegion = 14;

// Positions are percentages, so that a chart fits any width while its text keeps its size.
std::string percent_along(const PlotAxis& axis, double at, bool upward) {
  const double share = (at - axis.low) / (axis.high - axis.low);
  return fmt::format("{:.2f}%", 100 * (upward ? 1 - share : share));
}

List marks_data(const PlotAxis& axis, const std::vector<PlotMark>& marks, bool upward) {
  List list;
  for (const PlotMark& mark : marks) {
    const bool in_first_half = mark.at < (axis.low + axis.high) / 2;
    list.emplace_back(Object{
        {"at", percent_along(axis, mark.at, upward)}, {"label", mark.label}, {"early", in_first_half}});
  }
  return list;
}

std::string plot_html(const Plot& plot) {
  constexpr std::array kShapeIds{"circle", "square", "triangle", "diamond"};  // In the order of MarkerShape
  List all_series;
  for (const PlotSeries& series : plot.series) {
    List points;
    for (const PlotPoint& point : series.points) {
      points.emplace_back(Object{{"x", percent_along(plot.x, point.x, false)},
                                 {"y", percent_along(plot.y, point.y, true)},
                                 {"region", point.region},
                                 {"hollow", point.hollow},
                                 {"tip", point.tip}});
    }
    all_series.emplace_back(Object{{"provider", series.provider},
                                   {"color", std::string(series.style.color)},
                                   {"shape", kShapeIds.at(static_cast<std::size_t>(series.style.shape))},
                                   {"points", points}});
  }
  const std::size_t columns = plot.column_per_row ? static_cast<std::size_t>(plot.x.high) : 0;
  List stripes;
  for (std::size_t place = 2; place <= columns; place += 2) {
    stripes.emplace_back(Object{{"x", percent_along(plot.x, static_cast<double>(place) - 0.5, false)},
                                {"width", percent_along(plot.x, plot.x.low + 1, false)}});
  }
  return render(embedded::kPlotMustache, {{"any", !all_series.empty()},
                                          {"series", all_series},
                                          // Eager's many points must not hide the compilers'.
                                          {"layers", List(all_series.rbegin(), all_series.rend())},
                                          {"stripes", stripes},
                                          {"by_column", plot.column_per_row},
                                          {"least_width", std::to_string(columns * kPixelsPerRegion)},
                                          {"x_title", plot.x.title},
                                          {"y_title", plot.y.title},
                                          {"x_ticks", marks_data(plot.x, plot.x.ticks, false)},
                                          {"y_ticks", marks_data(plot.y, plot.y.ticks, true)},
                                          {"x_guides", marks_data(plot.x, plot.x.guides, false)},
                                          {"y_guides", marks_data(plot.y, plot.y.guides, true)},
                                          {"caption", plot.caption}});
}

Object region_data(const Run& run, const RunResults& results, std::size_t row) {
  const RegionResults region = region_results(run, results, row);
  const std::string samples = samples_html(results, row);
  List programs;
  for (const Listing& program : region.programs) {
    programs.emplace_back(Object{{"title", program.title}, {"text", program.text}});
  }
  return {{"id", region.id},
          {"heading", region.heading},
          {"verdict", region.verdict},
          {"ops", region.ops},
          {"programs", programs},
          {"samples", samples.empty() ? Data(false) : Data(samples)},
          {"timings", table_html(region.timings)},
          {"source", table_html(region.source)},
          {"kernels", table_html(region.kernels)},
          {"traffic", table_html(region.traffic)}};
}

Object baseline_data(const Baseline& baseline) {
  const std::vector<std::string> lead = diff_lead(baseline.diff);
  return {{"name", baseline.name},
          {"lead", List(lead.begin(), lead.end())},
          {"counts", diff_counts(baseline.diff)},
          {"table", table_html(diff_table(baseline.diff))}};
}

}  // namespace

std::string report_html(const Run& run, const std::string& title, const std::optional<Baseline>& baseline) {
  const RunResults results = results_of(run);
  List regions;
  for (std::size_t row = 0; row < results.comparisons.size(); ++row)
    regions.emplace_back(region_data(run, results, row));
  List findings;
  for (std::size_t row = 0; row < results.summary.rows.size(); ++row)
    findings.emplace_back(text_at(results.summary, row, "finding"));
  List sections;
  for (const auto& [id, name, html] : {std::tuple{"segments", "Segments", segments_html(run)},
                                       {"sweeps", "Sweeps", sweeps_html(run)},
                                       {"host", "Host time", host_html(run)}}) {
    if (!html.empty()) sections.emplace_back(Object{{"id", id}, {"title", name}, {"html", html}});
  }
  return render(embedded::kReportMustache,
                {{"title", title},
                 {"version", FUSESCOPE_VERSION},
                 {"style", embedded::kReportCss},
                 {"script", std::string(embedded::kReportJs) + embedded::kPicturesJs},
                 {"sections", sections},
                 {"baseline", baseline ? Data(baseline_data(*baseline)) : Data(false)},
                 {"command", results.command},
                 {"machine", results.machine},
                 {"versions", versions_text(run)},
                 {"findings", findings},
                 {"steps", steps_html(run)},
                 {"leading", run.regions.empty() ? "" : table_html(leading_regions(results.regions))},
                 {"ratios", ratios_html(results)},
                 {"started", optional_data(run.fact("run", "started"))},
                 {"doubts", optional_data(results.doubts)},
                 {"caveats", List(results.caveats.begin(), results.caveats.end())},
                 {"ratio_note", results.ratio_note()},
                 {"regions", table_html(results.regions)},
                 {"comparison", plot_html(results.comparison)},
                 {"by_region", regions},
                 {"bandwidth", plot_html(results.bandwidth)},
                 {"kernels", table_html(results.kernels)},
                 {"configs", results.configs ? Data(table_html(*results.configs)) : Data(false)},
                 {"problems", table_html(results.problems)},
                 {"facts", table_html(results.facts)}});
}

OutputFile report_file(const std::filesystem::path& path) {
  return {path, [](std::string_view start) {
            return start.starts_with("<!DOCTYPE html>\n") && contains(start, " - fusescope</title>\n<style>");
          }};
}

}  // namespace fusescope
