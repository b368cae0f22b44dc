#pragma once

#include <QAbstractItemModelTester>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QSignalSpy>
#include <QTemporaryDir>
#include <QTest>
#include <QTimer>

#include "core/store/writer.h"
#include "ui/pages/main_window.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

// A shown window with a tester on every model, and the means to use it as a person would.
class WindowDriver {
 public:
  explicit WindowDriver(const QString& page = "compare") {
    window.show_page(page);
    QObject::connect(&window.session(), &Session::settled, &window, [this] {
      for (const TableView* view : window.findChildren<TableView*>()) {
        if (view->model()->findChild<QAbstractItemModelTester*>() == nullptr)
          new QAbstractItemModelTester(view->model(), view->model());
      }
    });
    window.resize(1280, 720);
    window.show();
  }

  template <typename T>
  T& find(const QString& name) {
    T* found = window.findChild<T*>(name);
    if (found == nullptr) qFatal("The window has no %s", qPrintable(name));
    return *found;
  }

  QString write(const Run& run, const QString& name = "run.fusescope") const {
    const RunWriter writer(folder.filePath(name).toStdString(), true, run);
    return folder.filePath(name);
  }

  bool wait_until_open() {
    const bool is_open = QSignalSpy(&window.session(), &Session::opened).wait(30'000);
    return is_open && settle();
  }

  bool settle() {
    QCoreApplication::processEvents();
    const bool is_done = QTest::qWaitFor([&] { return !window.session().is_busy(); }, 60'000);
    QTest::qWait(20);  // New widgets are laid out over a few turns of the event loop.
    return is_done;
  }

  bool open(const Run& run) {
    window.session().open(write(run));
    return wait_until_open();
  }

  // The next one that opens.
  void answer_file_dialog(const QString& path) {
    QTimer::singleShot(0, &window, [this, path] {
      find<QLineEdit>("fileNameEdit").setText(path);
      static_cast<QDialog*>(window.findChild<QFileDialog*>())->accept();
    });
  }

  // The texts of one column, from top to bottom.
  QString column(const QString& table, const char* key) {
    const auto& view = find<TableView>(table);
    QStringList texts;
    for (int row = 0; row < view.model()->rowCount(); ++row) texts << cell(view, row, key).data().toString();
    return texts.join(' ');
  }

  void click_header(const QString& table, const char* key) {
    const auto& view = find<TableView>(table);
    const QPoint position(view.visualRect(cell(view, 0, key)).center().x(), 5);
    QTest::mouseClick(view.horizontalHeader()->viewport(), Qt::LeftButton, {}, position);
  }

  void click_row(const QString& table, int row) {
    const auto& view = find<TableView>(table);
    QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                      view.visualRect(cell(view, row, "region")).center());
    settle();
  }

  // A picture's markers, or its other boxes that can be chosen.
  std::vector<DrawnBox> boxes(const QString& picture, bool are_markers = false) {
    std::vector<DrawnBox> found = find<DrawingView>(picture).drawing().boxes;
    std::erase_if(found, [&](const DrawnBox& box) {
      return are_markers ? !box.series || box.tip.empty() : !box.row || box.series;
    });
    return found;
  }

  void click_box(const QString& picture, const DrawnBox& box) {
    const auto& view = find<DrawingView>(picture);
    QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.position_of(box));
    settle();
  }

  std::set<std::size_t> lit_rows(const QString& picture) {
    const auto& view = find<DrawingView>(picture);
    std::set<std::size_t> rows;
    for (const DrawnBox& box : view.drawing().boxes) {
      if (view.is_lit(box)) rows.insert(box.row.value());
    }
    return rows;
  }

  // The regions of the selected rows.
  QString selected(const QString& table) {
    const auto& view = find<TableView>(table);
    QStringList ids;
    for (const QModelIndex& index : view.selectionModel()->selectedRows()) {
      ids << cell(view, index.row(), "region").data().toString();
    }
    return ids.join(' ');
  }

  // Those of that name that can be seen, a line each.
  QString label(const QString& name) const {
    QStringList texts;
    for (const QLabel* found : window.findChildren<QLabel*>(name)) {
      if (found->isVisible()) texts << found->text();
    }
    return texts.join('\n');
  }

  static QModelIndex cell(const TableView& view, int row, const char* key) {
    return view.model()->index(row, static_cast<int>(view.table().column_index(key)));
  }

  QTemporaryDir folder;
  MainWindow window{FUSESCOPE_SAMPLE_RUN, {FUSESCOPE_PYTHON, "-m", "fusescope"}};
};

}  // namespace fusescope::ui
