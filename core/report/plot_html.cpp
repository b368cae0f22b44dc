#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/model/strings.h"
#include "core/report/markup.h"
#include "embedded/plot_mustache.h"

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

List roofs_data(const Plot& plot) {
  List pieces;
  for (const PlotRoof& roof : plot.roofs) {
    for (std::size_t end = 1; end < roof.corners.size(); ++end) {
      pieces.emplace_back(Object{{"x1", percent_along(plot.x, roof.corners[end - 1].x, false)},
                                 {"y1", percent_along(plot.y, roof.corners[end - 1].y, true)},
                                 {"x2", percent_along(plot.x, roof.corners[end].x, false)},
                                 {"y2", percent_along(plot.y, roof.corners[end].y, true)},
                                 {"label", unless_empty(end == roof.labelled_corner ? roof.label : "")}});
    }
  }
  return pieces;
}

Object point_data(const ReportPage& page, const Plot& plot, const PlotPoint& point) {
  return {{"x", percent_along(plot.x, point.x, false)},
          {"y", percent_along(plot.y, point.y, true)},
          {"row", std::to_string(point.row)},
          {"radius", point.pixels > 0 ? Data(std::to_string(point.pixels / 2)) : Data(false)},
          {"region", page.articles.contains(point.region) ? Data(point.region) : Data(false)},
          {"hollow", point.hollow},
          {"tip", shortened(point.tip, room::kNameBytes)}};
}

}  // namespace

std::string plot_html(const ReportPage& page, const Plot& plot, std::size_t rows) {
  constexpr std::array kShapeIds{"circle", "square", "triangle", "diamond"};  // In the order of MarkerShape
  List all_series;
  for (const PlotSeries& series : plot.series) {
    List points;
    for (const PlotPoint& point : series.points) {
      if (point.row < rows) points.emplace_back(point_data(page, plot, point));
    }
    all_series.emplace_back(Object{{"provider", shortened(series.provider, room::kNameBytes)},
                                   {"color", std::string(series.style.color)},
                                   {"shape", kShapeIds.at(static_cast<std::size_t>(series.style.shape))},
                                   {"points", points}});
  }
  // The series with most points lies lowest, since eager's many must not hide the compilers'.
  List layers;
  std::vector<std::size_t> order(plot.series.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t index) { return plot.series[index].points.size(); });
  for (const std::size_t index : order) layers.push_back(all_series[index]);
  const std::size_t columns = plot.column_per_row ? static_cast<std::size_t>(plot.x.high) : 0;
  List stripes;
  for (std::size_t place = 2; place <= columns; place += 2) {
    stripes.emplace_back(Object{{"x", percent_along(plot.x, static_cast<double>(place) - 0.5, false)},
                                {"width", percent_along(plot.x, plot.x.low + 1, false)}});
  }
  return render(embedded::kPlotMustache, {{"any", !all_series.empty()},
                                          {"series", all_series},
                                          {"layers", layers},
                                          {"stripes", stripes},
                                          {"by_column", plot.column_per_row},
                                          {"least_width", std::to_string(columns * kPixelsPerRegion)},
                                          {"x_title", plot.x.title},
                                          {"y_title", plot.y.title},
                                          {"x_ticks", marks_data(plot.x, plot.x.ticks, false)},
                                          {"y_ticks", marks_data(plot.y, plot.y.ticks, true)},
                                          {"x_guides", marks_data(plot.x, plot.x.guides, false)},
                                          {"y_guides", marks_data(plot.y, plot.y.guides, true)},
                                          {"roofs", roofs_data(plot)},
                                          {"caption", shortened(plot.caption, room::kSentenceBytes)}});
}

}  // namespace fusescope
