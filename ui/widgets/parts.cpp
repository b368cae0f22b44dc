#include "ui/widgets/parts.h"

#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>
#include <QToolButton>
#include <numeric>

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

QLabel* make_heading(const QString& name, const QString& text, double scale) {
  QLabel* label = make_label(name, text);
  QFont font = label->font();
  font.setBold(true);
  font.setPointSizeF(scale * font.pointSizeF());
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

QAction* add_action(QWidget* owner, const QString& title, const QList<QKeySequence>& keys,
                    const std::function<void()>& act) {
  QAction* action = owner->addAction(title, owner, act);
  action->setObjectName(owner->objectName() + " " + title);
  action->setShortcuts(keys);
  action->setShortcutContext(Qt::WidgetShortcut);
  return action;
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
  auto* splitter = new QSplitter(orientation);
  splitter->setChildrenCollapsible(false);
  QList<int> shares;
  for (const Pane& pane : panes) {
    splitter->addWidget(pane.widget);
    shares.push_back(pane.share);
  }
  set_shares(splitter, shares);
  return splitter;
}

void set_shares(QSplitter* splitter, QList<int> shares) {
  // Sizes beyond any screen are scaled down together, which keeps their proportions.
  const double pixels_per_share = 1e5 / std::max(1, std::accumulate(shares.begin(), shares.end(), 0));
  for (int& share : shares) share = static_cast<int>(share * pixels_per_share);
  splitter->setSizes(shares);
}

void remember_sizes(QSplitter* splitter, QSettings* settings, const QString& name) {
  if (settings == nullptr || name.isEmpty()) return;
  const QString key = "splitters/" + name;
  splitter->restoreState(settings->value(key).toByteArray());
  QObject::connect(splitter, &QSplitter::splitterMoved, settings,
                   [=] { settings->setValue(key, splitter->saveState()); });
}

}  // namespace fusescope::ui
