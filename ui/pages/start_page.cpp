#include "ui/pages/start_page.h"

#include <QAction>
#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>

#include "ui/widgets/parts.h"

namespace fusescope::ui {

QWidget* make_start_page(Session& session, const QList<QAction*>& actions) {
  QLabel* title = make_heading("start title", "fusescope", 2.5);
  QLabel* hint =
      make_label("start hint",
                 "Trace, tune or record a script, or open a run, a profiler's trace or a compiler's "
                 "log. You can also drop files here.");
  for (QLabel* label : {title, hint}) label->setAlignment(Qt::AlignCenter);
  QWidget* buttons = make_row({});
  for (QAction* action : actions) {
    QPushButton* button = make_button(action->objectName(), action->text().remove('&'));
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    buttons->layout()->addWidget(button);
  }
  auto* list = new QListWidget;
  list->setObjectName("recent files");
  list->setAccessibleName("recent files");
  list->setTextElideMode(Qt::ElideMiddle);
  list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  QWidget* recent = make_column({{make_heading({}, "Recent")}, {list}});
  recent->hide();
  QObject::connect(&session, &Session::recent_changed, list, [=](const QStringList& paths) {
    list->clear();
    list->addItems(paths);
    recent->setVisible(!paths.isEmpty());
  });
  QObject::connect(list, &QListWidget::itemActivated, &session,
                   [&session](const QListWidgetItem* item) { session.open(item->text()); });

  QWidget* column = make_column({{new QWidget, 2}, {title}, {hint}, {buttons}, {recent}, {new QWidget, 3}});
  column->layout()->setSpacing(16);
  column->setFixedWidth(560);
  return make_row({{new QWidget, 1}, {column}, {new QWidget, 1}});
}

}  // namespace fusescope::ui
