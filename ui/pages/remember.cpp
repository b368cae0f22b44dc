#include "ui/pages/remember.h"

#include <QActionGroup>
#include <QLineEdit>
#include <QSplitter>

namespace fusescope::ui {

void remember(MainWindow& window, QSettings& settings) {
  window.session().set_recent(settings.value("recent").toStringList());
  QObject::connect(&window.session(), &Session::recent_changed, &settings,
                   [&settings](const QStringList& paths) { settings.setValue("recent", paths); });

  window.restoreGeometry(settings.value("geometry").toByteArray());
  QObject::connect(&window, &MainWindow::closing, &settings,
                   [&] { settings.setValue("geometry", window.saveGeometry()); });

  QHash<QString, int> counts;  // By page, so that a new page leaves the keys of the others alone
  for (QSplitter* splitter : window.findChildren<QSplitter*>()) {
    const QObject* page = splitter;
    while (page != &window && !page->objectName().endsWith(" page")) page = page->parent();
    const QString name = page == &window ? "window" : page->objectName();
    const QString key = QString("splitters/%1 %2").arg(name).arg(++counts[name]);
    splitter->restoreState(settings.value(key).toByteArray());
    QObject::connect(splitter, &QSplitter::splitterMoved, &settings,
                     [=, &settings] { settings.setValue(key, splitter->saveState()); });
  }
  for (QLineEdit* field : window.findChild<QWidget*>("record form")->findChildren<QLineEdit*>()) {
    field->setText(settings.value(field->objectName()).toString());
    QObject::connect(field, &QLineEdit::textChanged, &settings,
                     [=, &settings](const QString& text) { settings.setValue(field->objectName(), text); });
  }
  for (QAction* theme : window.findChild<QActionGroup*>("themes")->actions()) {
    if (settings.value("theme") == theme->objectName()) theme->trigger();
    QObject::connect(theme, &QAction::triggered, &settings,
                     [=, &settings] { settings.setValue("theme", theme->objectName()); });
  }
}

}  // namespace fusescope::ui
