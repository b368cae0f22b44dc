#pragma once

#include <QAbstractScrollArea>
#include <memory>

#include "ui/widgets/timeline_painter.h"

namespace fusescope::ui {

// The wheel zooms, and dragging pans. Dragging on the ruler, or with Shift, selects a stretch of time.
class TimelineView : public QAbstractScrollArea {
  Q_OBJECT

 public:
  explicit TimelineView(const QString& name, QWidget* parent = nullptr);

  void set_timeline(std::shared_ptr<const Timeline> timeline);
  [[nodiscard]] const Timeline& timeline() const { return *timeline_; }

  // It is kept within the timeline.
  void set_range(TimeRange range);
  [[nodiscard]] const TimeRange& range() const { return range_; }

  // Outlines the span, and joins it to its links. Does not emit span_chosen.
  void select(std::optional<SpanId> id, std::vector<SpanId> links = {});
  [[nodiscard]] std::optional<SpanId> selected() const { return selected_; }
  // Zooms, pans and scrolls as far as it takes to show the span well.
  void reveal(const SpanId& id);
  // For each of the timeline's names. Empty for no search.
  void set_matches(std::vector<bool> matches);
  // In the viewport.
  [[nodiscard]] QRect box_of(const SpanId& id) const;

 signals:
  void span_chosen(std::optional<fusescope::SpanId> id);
  void stretch_chosen(std::optional<fusescope::TimeRange> stretch);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void changeEvent(QEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  bool viewportEvent(QEvent* event) override;

 private:
  struct Drag {
    QPoint start;
    TimeRange range;
    int scrolled = 0;
    bool selects = false;
    bool has_moved = false;
  };

  void add_actions();
  void arrange();
  void zoom(double factor, double fixed_ns);
  void pan(double share);
  void frame(const TimeRange& range, double share);
  void set_stretch(std::optional<TimeRange> stretch);
  void paint_lanes(QPainter& painter);
  void paint_title(QPainter& painter, std::size_t lane) const;
  void paint_ruler(QPainter& painter) const;
  void paint_selection(QPainter& painter) const;

  [[nodiscard]] QRect span_area() const;
  [[nodiscard]] double x_of(double ns) const;
  [[nodiscard]] double time_at(double x) const;
  [[nodiscard]] int top_of(std::size_t lane, std::size_t row) const;
  [[nodiscard]] std::size_t shown_rows(std::size_t lane) const;
  [[nodiscard]] std::optional<std::size_t> lane_at(int y) const;
  [[nodiscard]] std::optional<SpanId> span_at(const QPoint& position) const;

  std::shared_ptr<const Timeline> timeline_ = std::make_shared<Timeline>();
  std::optional<TimelinePainter> painter_;  // Made anew for each timeline, search and palette
  std::vector<bool> matches_;
  std::vector<bool> is_folded_;
  std::vector<int> lane_tops_{0};  // With the end of the last
  int title_width_ = 0;
  TimeRange range_{0, 1};
  std::optional<TimeRange> stretch_;
  std::optional<SpanId> selected_;
  std::vector<SpanId> links_;
  std::optional<Drag> drag_;
};

}  // namespace fusescope::ui
