#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>
#include <QToolButton>

namespace fusescope::ui {
namespace {

QWidget* make_box(QBoxLayout::Direction direction, std::initializer_list<Pane> panes) {
  auto* box = new QWidget;
  auto* layout = new QBoxLayout(direction, box);
  layout->setContentsMargins({});
  layout->setSpacing(4);
  for (const Pane& pane : panes) layout->addWidget(pane.widget, pane.share);
  return box;
}

}  // namespace

QLabel* make_label(const QString& name, const QString& text) {
  auto* label = new QLabel;
  label->setObjectName(name);
  label->setTextFormat(Qt::PlainText);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setWordWrap(true);
  label->setMinimumWidth(1);  // A long path must not widen the window.
  label->setText(text);
  return label;
}

QLabel* make_heading(const QString& name, const QString& text) {
  QLabel* label = make_label(name, text);
  QFont font = label->font();
  font.setBold(true);
  label->setFont(font);
  return label;
}

QLabel* make_banner(const QString& name, const QColor& color) {
  QLabel* banner = make_label(name);
  // A translucent tint suits light and dark palettes alike.
  QColor tint = color;
  tint.setAlpha(50);
  QPalette palette;
  palette.setColor(QPalette::Window, tint);
  banner->setPalette(palette);
  banner->setAutoFillBackground(true);
  banner->setMargin(4);
  banner->hide();
  return banner;
}

void show_banner(QLabel* banner, const QString& text) {
  banner->setText(text);
  banner->setVisible(!text.isEmpty());
}

QComboBox* make_choice(const QString& name) {
  auto* choice = new QComboBox;
  choice->setObjectName(name);
  choice->setAccessibleName(name);
  choice->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  choice->setMinimumContentsLength(14);
  return choice;
}

QLineEdit* make_search(const QString& name) {
  auto* box = new QLineEdit;
  box->setObjectName(name);
  box->setAccessibleName(name);
  box->setPlaceholderText("Search");
  box->setClearButtonEnabled(true);
  return box;
}

QPushButton* make_button(const QString& name, const QString& title) {
  auto* button = new QPushButton(title);
  button->setObjectName(name);
  return button;
}

QWidget* make_tools(const QList<QAction*>& actions) {
  QWidget* row = make_row({});
  for (QAction* action : actions) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setAutoRaise(true);
    row->layout()->addWidget(button);
  }
  return row;
}

void fill(QWidget* parent, QWidget* content) {
  auto* layout = new QVBoxLayout(parent);
  layout->setContentsMargins({});
  layout->addWidget(content);
}

QWidget* make_column(std::initializer_list<Pane> panes) { return make_box(QBoxLayout::TopToBottom, panes); }

QWidget* make_row(std::initializer_list<Pane> panes) { return make_box(QBoxLayout::LeftToRight, panes); }

QSplitter* make_splitter(Qt::Orientation orientation, std::initializer_list<Pane> panes) {
  // Sizes beyond any screen are scaled down together, which keeps their proportions.
  constexpr int kPixelsPerShare = 1000;
  auto* splitter = new QSplitter(orientation);
  splitter->setChildrenCollapsible(false);
  QList<int> sizes;
  for (const Pane& pane : panes) {
    splitter->addWidget(pane.widget);
    sizes.push_back(pane.share * kPixelsPerShare);
  }
  splitter->setSizes(sizes);
  return splitter;
}

}  // namespace fusescope::ui
