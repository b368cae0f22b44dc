#pragma once

#include <QWidget>
#include <optional>

#include "core/pages/plot.h"

class QLabel;

namespace fusescope::ui {

// Draws a Plot and its caption. Nothing else in the app uses Qt Charts.
class PlotView : public QWidget {
  Q_OBJECT

 public:
  explicit PlotView(const QString& name, QWidget* parent = nullptr);

  void set_plot(const Plot& plot);
  void select_row(std::optional<std::size_t> row);
  [[nodiscard]] std::optional<std::size_t> selected_row() const;
  [[nodiscard]] const Plot& plot() const;
  // In this widget's coordinates.
  [[nodiscard]] QPoint position_of(const PlotPoint& point) const;

 signals:
  void row_chosen(std::size_t row);
  // The user has dragged across this part of the x axis of a plot with lines.
  void range_chosen(double low, double high);

 private:
  class Canvas;

  Canvas* canvas_;
  QLabel* caption_;
};

}  // namespace fusescope::ui
