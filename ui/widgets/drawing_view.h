#pragma once

#include <QAbstractScrollArea>

#include "core/pages/blocks.h"

namespace fusescope::ui {

// Shows a Drawing. The wheel with Ctrl, or + and -, zoom. Dragging pans, or zooms in on a range of a plot
// with lines.
class DrawingView : public QAbstractScrollArea {
  Q_OBJECT

 public:
  explicit DrawingView(const QString& name, QWidget* parent = nullptr);

  // It is drawn anew for each size of the view. A graph instead starts as small as is readable, and the wheel
  // zooms it without Ctrl.
  void set_picture(const page::Picture& picture);
  [[nodiscard]] const Drawing& drawing() const { return drawing_; }
  // From now on the view is as tall as its picture.
  void follow_height() { follows_height_ = true; }

  // Outlines the boxes of these rows, and brings the first into view. Does not emit row_chosen.
  void light(const std::set<std::size_t>& rows);
  [[nodiscard]] bool is_lit(const DrawnBox& box) const;
  // In the viewport.
  [[nodiscard]] QPoint position_of(const DrawnBox& box) const;

  void fit();

 signals:
  void row_chosen(std::optional<std::size_t> row);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  bool viewportEvent(QEvent* event) override;

 private:
  [[nodiscard]] QTransform to_viewport() const;
  [[nodiscard]] const DrawnBox* box_at(const QPoint& position) const;
  [[nodiscard]] double fitting_scale() const;
  void arrange();
  void zoom(double factor, const QPointF& fixed);
  void set_scale(double scale, const QPointF& fixed);

  Drawing drawing_;
  page::Picture picture_;
  Canvas canvas_;
  std::set<std::size_t> lit_;
  double scale_ = 1;
  bool is_zoomed_ = false;  // By the user, so that resizing leaves it alone
  bool follows_height_ = false;
  QPoint last_drag_;
  std::optional<int> range_start_;  // While a range is being dragged
};

}  // namespace fusescope::ui
