#pragma once

#include <QMainWindow>

#include "ui/models/session.h"

class QLabel;
class QStackedWidget;
class QTabWidget;

namespace fusescope::ui {

// The start page until a run is open, and then the pages under the banners that they share.
class MainWindow : public QMainWindow {
 public:
  explicit MainWindow(QString sample_path);

  [[nodiscard]] Session& session() { return *session_; }
  // Takes a name of kPages.
  void show_page(const QString& name);

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  [[nodiscard]] QWidget* make_start_page();
  void add_menus();
  void follow_session();
  void show_results(const RunResults& results);
  void ask_for_run();
  void ask_for_report();

  QString sample_path_;
  Session* session_;
  QLabel* failure_;
  QLabel* doubts_;
  QLabel* caveats_;
  QStackedWidget* stack_;
  QTabWidget* pages_;
};

}  // namespace fusescope::ui
