#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/pages/drawing.h"
#include "core/regions/compare/comparison.h"
#include "core/views/table.h"

// Charts as data. Positions are linear: on a logarithmic axis they are logarithms already.
namespace fusescope {

struct MarkerStyle {
  std::string_view color;
  Shape shape = Shape::kCircle;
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
  std::optional<std::size_t> row;  // In the table that the plot was made from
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

[[nodiscard]] Drawing plot_drawing(const Plot& plot, const Canvas& canvas = {});

// Each region's time under one provider against another, in one kind of series.
[[nodiscard]] Plot scatter_plot(std::span<const Comparison> comparisons, const std::string& x_provider,
                                const std::string& y_provider, std::string_view kind);

// Each provider's cold device time, with the regions in the order of their table.
[[nodiscard]] Plot comparison_plot(const Table& regions, const std::vector<std::string>& providers);

// Each kernel's GB/s against its modelled bytes. The kernels of whole steps have none, and are passed over.
// The table needs a column `region_name`.
[[nodiscard]] Plot bandwidth_plot(const Table& kernels, const std::vector<Device>& devices);

}  // namespace fusescope
