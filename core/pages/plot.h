#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/run.h"
#include "core/pages/drawing.h"
#include "core/views/table.h"

// Charts as data, which the app and the report each draw. Positions are linear: on a logarithmic axis they
// are logarithms already, so neither renderer meets a zero that it cannot place.
namespace fusescope {

inline constexpr double kBandOpacity = 0.2;
// Large markers must not hide small ones.
inline constexpr double kSizedOpacity = 0.55;

enum class MarkerShape : std::uint8_t { kCircle, kSquare, kTriangle, kDiamond };

struct MarkerStyle {
  std::string_view color;
  MarkerShape shape = MarkerShape::kCircle;
};

struct PlotMark {
  double at = 0;
  std::string label;
};

struct PlotAxis {
  std::string title;
  double low = 0;
  double high = 1;
  std::vector<PlotMark> ticks;
  std::vector<PlotMark> guides;  // Reference lines, such as the device's peak
};

struct PlotPoint {
  double x = 0;
  double y = 0;
  std::size_t row = 0;  // In the table that the plot was made from
  std::string region;
  std::string tip;
  bool hollow = false;       // A note qualifies the figure.
  bool follows_gap = false;  // The point before it has no figure, so no line leads here.
  int pixels = 0;            // Its marker's width, if that stands for a figure
};

struct PlotSeries {
  std::string provider;
  MarkerStyle style;
  std::vector<PlotPoint> points;
  bool joined = false;
  std::vector<double> dashes;
  std::vector<PlotPoint> band;  // Along its lower edge, then back along its upper one

  // The runs of points that a line joins.
  [[nodiscard]] std::vector<std::vector<PlotPoint>> stretches() const;
};

struct PlotEvent {
  double x = 0;
  double y = 0;
  bool is_crossover = false;  // Or a change of scheduler or kernel count
  std::string tip;

  // In pixels from its position.
  [[nodiscard]] std::vector<DrawnPoint> outline() const;
};

// A limit that is no straight line across the plot.
struct PlotRoof {
  std::vector<DrawnPoint> corners;  // In the units of the axes
  std::string label;
  std::size_t labelled_corner = 0;  // The label ends there.
};

struct Plot {
  PlotAxis x;
  PlotAxis y;
  std::vector<PlotSeries> series;
  std::vector<PlotEvent> events;
  bool has_diagonal = false;
  std::string caption;          // Says what is left out
  bool column_per_row = false;  // Row n stands around x = n + 1.
  std::vector<PlotRoof> roofs;
};

[[nodiscard]] Drawing plot_drawing(const Plot& plot, double width = 900, double height = 400);

// A series' line and marker, for a legend.
[[nodiscard]] Drawing swatch_drawing(const PlotSeries& series, double width, double height);

// Each provider's cold device time, with the regions in the order of their table.
[[nodiscard]] Plot comparison_plot(const Table& regions, const std::vector<std::string>& providers);

// Each kernel's GB/s against its modelled bytes. The kernels of whole steps have none, and are passed over.
// The table needs a column `region_name`.
[[nodiscard]] Plot bandwidth_plot(const Table& kernels, const std::vector<Device>& devices);

}  // namespace fusescope
