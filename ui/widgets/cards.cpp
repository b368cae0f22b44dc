#include "ui/widgets/cards.h"

#include <QBoxLayout>
#include <QMouseEvent>
#include <QPushButton>

#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/widgets/drawing_painter.h"
#include "ui/widgets/parts.h"

namespace fusescope::ui {
namespace {

class Card : public QFrame {
 public:
  explicit Card(QWidget* content, std::function<void()> follow = {}) : follow_(std::move(follow)) {
    setFrameShape(StyledPanel);
    setBackgroundRole(QPalette::Base);
    setAutoFillBackground(true);
    fill(this, content);
    layout()->setContentsMargins(10, 6, 10, 6);
    if (!follow_) return;
    setCursor(Qt::PointingHandCursor);
    for (QLabel* label : findChildren<QLabel*>()) label->setTextInteractionFlags(Qt::NoTextInteraction);
  }

 protected:
  void mousePressEvent(QMouseEvent* event) override {
    if (follow_ && event->button() == Qt::LeftButton) follow_();
  }

 private:
  std::function<void()> follow_;
};

QLabel* make_figure(const QString& name, const std::string& text, double scale) {
  QLabel* label = make_heading(name, to_qt(text));
  QFont font = label->font();
  font.setPointSizeF(scale * font.pointSizeF());
  label->setFont(font);
  return label;
}

QWidget* make_headline_card(const Headline& headline) {
  const bool is_long = headline.value.size() > 20;
  QLabel* caveat = make_label({}, to_qt(headline.caveat));
  caveat->setForegroundRole(QPalette::PlaceholderText);
  QWidget* column = make_column({{make_figure("headline", headline.value, is_long ? 1.3 : 2)},
                                 {make_label({}, to_qt(headline.title))},
                                 {caveat},
                                 {new QWidget, 1}});
  column->layout()->setSpacing(1);
  return new Card(column);
}

}  // namespace

QWidget* make_headline_row(const std::vector<Headline>& headlines) {
  QWidget* row = make_row({});
  for (const Headline& headline : headlines)
    static_cast<QBoxLayout*>(row->layout())->addWidget(make_headline_card(headline), 1);
  return row;
}

QWidget* make_finding_card(std::size_t place, const Finding& finding, const std::function<void()>& follow) {
  const QString name = QString("finding %1").arg(place);
  QWidget* price =
      make_column({{make_heading(name + " kind", QString("%1. ").arg(place) + to_qt(name_of(finding.kind)))},
                   {make_figure(name + " price", price_text(finding), 1.3)},
                   {new QWidget, 1}});
  price->setFixedWidth(price->fontMetrics().horizontalAdvance("000.0 ms (100%)") * 16 / 10);
  QLabel* line = make_label(name + " line", finding.source ? to_qt(line_text(*finding.source))
                                                           : to_qt(finding.module.value_or("")));
  line->setFont(drawing_font());
  if (finding.source) line->setToolTip(as_rich_text(to_qt(finding.source->file)));
  QWidget* words = make_column({{make_label(name + " text", to_qt(quoted_code(finding.text)))},
                                {line},
                                {make_heading(name + " advice", to_qt(quoted_code(finding.advice)))},
                                {new QWidget, 1}});
  if (line->text().isEmpty()) line->hide();
  QPushButton* show = make_button(name + " evidence", "Show");
  show->setToolTip("Goes to the evidence on the timeline");
  show->setEnabled(static_cast<bool>(follow));
  QObject::connect(show, &QPushButton::clicked, show, follow);
  auto* card = new Card(make_row({{price}, {words, 1}, {show}}), follow);
  card->setObjectName(name);
  return card;
}

}  // namespace fusescope::ui
