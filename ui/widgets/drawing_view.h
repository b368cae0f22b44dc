#pragma once

#include <QAbstractScrollArea>
#include <functional>
#include <set>

#include "core/pages/drawing.h"

namespace fusescope::ui {

// Shows a Drawing. The wheel with Ctrl, or + and -, zoom. Dragging pans, and 0 fits.
class DrawingView : public QAbstractScrollArea {
  Q_OBJECT

 public:
  explicit DrawingView(const QString& name, QWidget* parent = nullptr);

  // A picture of a fixed size. It starts as small as is readable, and the wheel zooms it without Ctrl.
  void set_drawing(Drawing drawing);
  // One that is made anew for each width of the view.
  void set_maker(std::function<Drawing(double width)> make);
  [[nodiscard]] const Drawing& drawing() const { return drawing_; }
  // From now on the view is as tall as its picture, up to `most_pixels`.
  void follow_height(int most_pixels);

  // Outlines these boxes, and brings the first into view. Does not emit box_chosen.
  void light(const std::set<std::string>& keys);
  [[nodiscard]] const std::set<std::string>& lit() const { return lit_; }
  // In the viewport.
  [[nodiscard]] QPoint position_of(const DrawnBox& box) const;
  [[nodiscard]] double scale() const { return scale_; }

  void fit();
  void zoom(double factor);

 signals:
  void box_chosen(const std::string& key);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  bool viewportEvent(QEvent* event) override;

 private:
  [[nodiscard]] QTransform to_viewport() const;
  [[nodiscard]] const DrawnBox* box_at(const QPoint& position) const;
  [[nodiscard]] double fitting_scale() const;
  void arrange();
  void set_scale(double scale, const QPointF& fixed);

  Drawing drawing_;
  std::function<Drawing(double)> make_;
  std::set<std::string> lit_;
  double scale_ = 1;
  bool is_zoomed_ = false;  // By the user, so that resizing leaves it alone
  int most_height_ = 0;
  QPoint last_drag_;
};

}  // namespace fusescope::ui
