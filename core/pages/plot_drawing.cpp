#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/pages/plot.h"

namespace fusescope {
namespace {

using Kind = DrawnPath::Kind;
using Anchor = DrawnText::Anchor;

constexpr double kLeftPixels = 64;
constexpr double kRightPixels = 28;
constexpr double kBottomPixels = 42;
constexpr double kSwatchPixels = 34;

class PlotPainter {
 public:
  PlotPainter(const Plot& plot, double width, double height)
      : plot_(plot), drawing_{plot.y.title + " against " + plot.x.title, width, height} {}

  Drawing paint() {
    add_legend();
    add_axes();
    for (auto series = plot_.series.rbegin(); series != plot_.series.rend(); ++series) add_series(*series);
    add_guides();
    return std::move(drawing_);
  }

  Drawing paint_swatch() {
    const double y = drawing_.height / 2;
    add_line(plot_.series.front(), {{0, y}, {drawing_.width, y}});
    add_marker(plot_.series.front(), {drawing_.width / 2, y}, {});
    return std::move(drawing_);
  }

 private:
  [[nodiscard]] DrawnPoint at(double x, double y) const {
    return {
        std::lerp(kLeftPixels, drawing_.width - kRightPixels,
                  (x - plot_.x.low) / (plot_.x.high - plot_.x.low)),
        std::lerp(drawing_.height - kBottomPixels, top_, (y - plot_.y.low) / (plot_.y.high - plot_.y.low))};
  }

  [[nodiscard]] std::vector<DrawnPoint> at(const std::vector<PlotPoint>& points) const {
    std::vector<DrawnPoint> placed;
    placed.reserve(points.size());
    for (const PlotPoint& point : points) placed.push_back(at(point.x, point.y));
    return placed;
  }

  [[nodiscard]] std::string group_of(const PlotSeries& series) const {
    return std::to_string(&series - plot_.series.data());
  }

  void add_marker(const PlotSeries& series, DrawnPoint centre, const PlotPoint& point) {
    constexpr std::array kCorners{10, 4, 3, 4};  // In the order of MarkerShape
    const int corners = kCorners.at(static_cast<std::size_t>(series.style.shape));
    const double radius =
        point.pixels > 0 ? point.pixels / 2.0 : (series.style.shape == MarkerShape::kCircle ? 4 : 5.3);
    DrawnPath marker{point.hollow ? Kind::kOutline : Kind::kArea,
                     {},
                     series.style.color,
                     point.pixels > 0 ? kSizedOpacity : 1,
                     1,
                     {},
                     point.tip,
                     group_of(series)};
    for (int corner = 0; corner < corners; ++corner) {
      const double angle =
          2 * std::numbers::pi * (corner + (series.style.shape == MarkerShape::kSquare ? 0.5 : 0)) / corners;
      marker.points.push_back({centre.x + radius * std::sin(angle), centre.y - radius * std::cos(angle)});
    }
    drawing_.paths.push_back(std::move(marker));
  }

  void add_line(const PlotSeries& series, std::vector<DrawnPoint> points) {
    drawing_.paths.push_back(
        {Kind::kLine, std::move(points), series.style.color, 1, 1.6, series.dashes, "", group_of(series)});
  }

  void add_legend() {
    DrawnPoint next{kLeftPixels, kLinePixels};
    for (const PlotSeries& series : plot_.series) {
      const std::string name = fitted(series.provider, drawing_.width / 2);
      if (next.x + kSwatchPixels + text_width(name) > drawing_.width)
        next = {kLeftPixels, next.y + kLinePixels};
      if (series.joined) add_line(series, {{next.x, next.y - 4}, {next.x + kSwatchPixels - 6, next.y - 4}});
      add_marker(series, {next.x + kSwatchPixels / 2 - 3, next.y - 4}, {});
      drawing_.texts.push_back({{next.x + kSwatchPixels, next.y}, name, Anchor::kStart, group_of(series)});
      next.x += kSwatchPixels + text_width(name) + 2 * kCharacterPixels;
    }
    drawing_.texts.push_back({{4, next.y + 1.4 * kLinePixels}, fitted(plot_.y.title, drawing_.width - 8)});
    top_ = next.y + 2 * kLinePixels;
    drawing_.height += next.y - kLinePixels;
  }

  void add_axes() {
    const PlotAxis& x = plot_.x;
    const PlotAxis& y = plot_.y;
    for (const PlotMark& tick : y.ticks) {
      const DrawnPoint start = at(x.low, tick.at);
      drawing_.paths.push_back({Kind::kLine, {start, at(x.high, tick.at)}, kGrey, 0.25});
      drawing_.texts.push_back({{start.x - 5, start.y + 4}, tick.label, Anchor::kEnd});
    }
    for (const PlotMark& tick : x.ticks) {
      const DrawnPoint start = at(tick.at, y.low);
      drawing_.paths.push_back({Kind::kLine, {start, at(tick.at, y.high)}, kGrey, 0.25});
      drawing_.texts.push_back({{start.x, start.y + kLinePixels}, tick.label, Anchor::kMiddle});
    }
    drawing_.paths.push_back({Kind::kOutline,
                              {at(x.low, y.low), at(x.high, y.low), at(x.high, y.high), at(x.low, y.high)},
                              kGrey});
    drawing_.texts.push_back(
        {{drawing_.width / 2, drawing_.height - 6}, fitted(x.title, drawing_.width), Anchor::kMiddle});
  }

  void add_series(const PlotSeries& series) {
    if (!series.band.empty())
      drawing_.paths.push_back(
          {Kind::kArea, at(series.band), series.style.color, kBandOpacity, 1, {}, "", group_of(series)});
    for (const std::vector<PlotPoint>& stretch : series.stretches()) add_line(series, at(stretch));
    for (const PlotPoint& point : series.points) add_marker(series, at(point.x, point.y), point);
  }

  void add_guides() {
    const auto add_dashed = [&](DrawnPoint from, DrawnPoint to) {
      drawing_.paths.push_back({Kind::kLine, {from, to}, "", 0.8, 1, {5, 4}});
    };
    for (const PlotMark& guide : plot_.y.guides) {
      const DrawnPoint start = at(plot_.x.low, guide.at);
      add_dashed(start, at(plot_.x.high, guide.at));
      drawing_.texts.push_back({{start.x + 6, start.y - 4}, guide.label});
    }
    for (const PlotMark& guide : plot_.x.guides) {
      const DrawnPoint start = at(guide.at, plot_.y.low);
      const bool fits_right = start.x + 6 + text_width(guide.label) < drawing_.width - kRightPixels;
      add_dashed(start, at(guide.at, plot_.y.high));
      drawing_.texts.push_back({{start.x + (fits_right ? 6 : -6), start.y - 6},
                                guide.label,
                                fits_right ? Anchor::kStart : Anchor::kEnd});
    }
    for (const PlotRoof& roof : plot_.roofs) {
      DrawnPoint end = at(roof.corners.front().x, roof.corners.front().y);
      for (const DrawnPoint corner : roof.corners) {
        add_dashed(end, at(corner.x, corner.y));
        end = at(corner.x, corner.y);
      }
      end = at(roof.corners[roof.labelled_corner].x, roof.corners[roof.labelled_corner].y);
      drawing_.texts.push_back({{end.x - 6, end.y - 4}, roof.label, Anchor::kEnd});
    }
    if (plot_.has_diagonal) add_dashed(at(plot_.x.low, plot_.y.low), at(plot_.x.high, plot_.y.high));
    for (const PlotEvent& event : plot_.events) {
      const DrawnPoint centre = at(event.x, event.y);
      DrawnPath& mark =
          drawing_.paths.emplace_back(DrawnPath{.kind = Kind::kOutline, .width = 1.5, .tip = event.tip});
      for (const DrawnPoint offset : event.outline())
        mark.points.push_back({centre.x + offset.x, centre.y + offset.y});
    }
  }

  const Plot& plot_;
  Drawing drawing_;
  double top_ = 0;
};

}  // namespace

std::vector<std::vector<PlotPoint>> PlotSeries::stretches() const {
  std::vector<std::vector<PlotPoint>> all;
  if (!joined) return all;
  for (const PlotPoint& point : points)
    (all.empty() || point.follows_gap ? all.emplace_back() : all.back()).push_back(point);
  return all;
}

std::vector<DrawnPoint> PlotEvent::outline() const {
  if (is_crossover) return {{-7, -7}, {7, 7}, {0, 0}, {-7, 7}, {7, -7}, {0, 0}};
  return {{0, -8}, {-5, -17}, {5, -17}};
}

Drawing swatch_drawing(const PlotSeries& series, double width, double height) {
  return PlotPainter({.series = {series}}, width, height).paint_swatch();
}

Drawing plot_drawing(const Plot& plot, double width, double height) {
  return PlotPainter(plot, width, height).paint();
}

}  // namespace fusescope
