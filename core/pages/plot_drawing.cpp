#include <algorithm>
#include <cmath>
#include <map>

#include "core/pages/plot.h"
#include "core/views/plain_text.h"

namespace fusescope {
namespace {

using Kind = DrawnPath::Kind;
using Anchor = DrawnText::Anchor;

constexpr double kLeftPixels = 64;
constexpr double kRightPixels = 28;
constexpr double kAxisPixels = 38;
constexpr double kLeastAreaPixels = 70;
constexpr double kMarkerPixels = 8;

class PlotPainter {
 public:
  PlotPainter(const Plot& plot, const Canvas& canvas)
      : plot_(plot), canvas_(canvas), drawing_{plot.y.title + " against " + plot.x.title, canvas.width} {}

  Drawing paint() {
    add_legend();
    add_captions();
    if (plot_.series.empty()) return std::move(drawing_);
    add_axes();
    // In reverse, so that eager's many markers do not hide the compilers'.
    for (std::size_t series = plot_.series.size(); series-- > 0;) add_series(series);
    add_guides();
    if (!plot_.series.front().joined) return std::move(drawing_);
    drawing_.axis_at = [low = plot_.x.low, high = plot_.x.high,
                        right = drawing_.width - kRightPixels](double x) {
      return std::lerp(low, high, (x - kLeftPixels) / (right - kLeftPixels));
    };
    return std::move(drawing_);
  }

 private:
  [[nodiscard]] DrawnPoint at(double x, double y) const {
    return {std::lerp(kLeftPixels, drawing_.width - kRightPixels,
                      (x - plot_.x.low) / (plot_.x.high - plot_.x.low)),
            std::lerp(bottom_, top_, (y - plot_.y.low) / (plot_.y.high - plot_.y.low))};
  }

  [[nodiscard]] std::vector<DrawnPoint> at(const std::vector<PlotPoint>& points) const {
    std::vector<DrawnPoint> placed;
    placed.reserve(points.size());
    for (const PlotPoint& point : points) placed.push_back(at(point.x, point.y));
    return placed;
  }

  void add_marker(std::size_t series, DrawnPoint centre, const PlotPoint& point) {
    const MarkerStyle& style = plot_.series[series].style;
    const bool is_narrow = plot_.column_per_row && drawing_.width < 3 * kMarkerPixels * plot_.x.high;
    const double size = point.pixels > 0 ? point.pixels : kMarkerPixels - (is_narrow ? 3 : 0);
    const double opacity = point.pixels > 0 ? 0.5 : 0.8;  // Large markers must not hide small ones.
    drawing_.boxes.push_back({{centre.x - size / 2, centre.y - size / 2},
                              size,
                              size,
                              style.color,
                              {},
                              point.tip,
                              point.row,
                              {},
                              style.shape,
                              point.hollow ? 0 : opacity,
                              series});
  }

  void add_line(std::size_t series, std::vector<DrawnPoint> points) {
    const PlotSeries& own = plot_.series[series];
    drawing_.paths.push_back({Kind::kLine, std::move(points), own.style.color, 1, 1.6, own.dashes, series});
  }

  void add_legend() {
    if (plot_.has_diagonal) return;
    Legend legend(drawing_);
    for (std::size_t series = 0; series < plot_.series.size(); ++series) {
      const PlotSeries& own = plot_.series[series];
      const double pixels = own.joined ? 28 : 12;
      const DrawnPoint start =
          legend.add(fitted(own.provider, drawing_.width / 2), pixels, "Click to hide or show it");
      drawing_.boxes.back().toggles = series;
      if (canvas_.hidden_series.contains(series)) continue;
      if (own.joined) add_line(series, {start, {start.x + pixels, start.y}});
      add_marker(series, {start.x + pixels / 2, start.y}, {});
    }
  }

  // The plot's area is what they leave.
  void add_captions() {
    const std::vector<std::string> lines =
        wrapped(printable((plot_.series.empty() ? "Nothing to plot. " : "") + plot_.caption),
                static_cast<std::size_t>(drawing_.width / kCharacterPixels) - 1);
    const double foot = kAxisPixels + kLinePixels * static_cast<double>(lines.size()) + kBoxPadding;
    drawing_.texts.push_back({{6, drawing_.height + kLinePixels}, fitted(plot_.y.title, drawing_.width - 8)});
    top_ = drawing_.height + 1.6 * kLinePixels;
    bottom_ = plot_.series.empty() ? top_ : std::max(top_ + kLeastAreaPixels, canvas_.height - foot);
    drawing_.height = bottom_ + foot;
    double y = bottom_ + kAxisPixels - 2;
    for (const std::string& line : lines) drawing_.texts.push_back({{6, y += kLinePixels}, line});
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
      if (!plot_.column_per_row)
        drawing_.paths.push_back({Kind::kLine, {start, at(tick.at, y.high)}, kGrey, 0.25});
      drawing_.texts.push_back({{start.x, start.y + kLinePixels}, tick.label, Anchor::kMiddle});
    }
    drawing_.paths.push_back({Kind::kOutline,
                              {at(x.low, y.low), at(x.high, y.low), at(x.high, y.high), at(x.low, y.high)},
                              kGrey});
    drawing_.texts.push_back(
        {{drawing_.width / 2, bottom_ + kAxisPixels - 7}, fitted(x.title, drawing_.width), Anchor::kMiddle});
    for (std::size_t row = 0; plot_.column_per_row && static_cast<double>(row + 1) < x.high; ++row) {
      const DrawnPoint corner = at(static_cast<double>(row) + 0.5, y.high);
      const DrawnBox& column = drawing_.boxes.emplace_back(
          DrawnBox{corner, at(x.low + 1, y.low).x - kLeftPixels, bottom_ - top_, "none", {}, "", row});
      if (row % 2 == 1) drawing_.paths.push_back({Kind::kArea, column.outline(), kGrey, 0.1});
    }
  }

  void add_series(std::size_t series) {
    constexpr std::size_t kCrowdedPoints = 2000;
    const PlotSeries& own = plot_.series[series];
    if (canvas_.hidden_series.contains(series)) return;
    if (!own.band.empty())
      drawing_.paths.push_back({Kind::kArea, at(own.band), own.style.color, 0.2, 1, {}, series});
    for (const std::vector<PlotPoint>& stretch : own.stretches()) add_line(series, at(stretch));
    // In a crowd, one marker stands for those that it would hide.
    std::map<std::tuple<int, int, int, bool>, std::size_t> markers;
    for (const PlotPoint& point : own.points) {
      if (point.row >= canvas_.most_rows) continue;
      const DrawnPoint centre = at(point.x, point.y);
      const auto [marker, is_new] = markers.try_emplace(
          {static_cast<int>(centre.x / 3), static_cast<int>(centre.y / 3), point.pixels, point.hollow},
          drawing_.boxes.size());
      if (is_new || own.points.size() < kCrowdedPoints) {
        add_marker(series, centre, point);
      } else if (point.row) {
        drawing_.boxes[marker->second].lit_by.push_back(*point.row);
      }
    }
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
      const auto [x, y] = at(event.x, event.y);
      const std::vector<DrawnPoint> cross{{x - 7, y - 7}, {x + 7, y + 7}, {x, y},
                                          {x - 7, y + 7}, {x + 7, y - 7}, {x, y}};
      const std::vector<DrawnPoint> pointer{{x, y - 8}, {x - 5, y - 17}, {x + 5, y - 17}};
      drawing_.paths.push_back({Kind::kOutline, event.is_crossover ? cross : pointer, "", 1, 1.5});
      drawing_.boxes.push_back({{x - 6, y - (event.is_crossover ? 6 : 19)}, 12, 12, "none", {}, event.tip});
    }
  }

  const Plot& plot_;
  const Canvas& canvas_;
  Drawing drawing_;
  double top_ = 0;
  double bottom_ = 0;
};

}  // namespace

std::vector<std::vector<PlotPoint>> PlotSeries::stretches() const {
  std::vector<std::vector<PlotPoint>> all;
  if (!joined) return all;
  for (const PlotPoint& point : points)
    (all.empty() || point.follows_gap ? all.emplace_back() : all.back()).push_back(point);
  return all;
}

Drawing plot_drawing(const Plot& plot, const Canvas& canvas) { return PlotPainter(plot, canvas).paint(); }

}  // namespace fusescope
