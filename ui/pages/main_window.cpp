#include "ui/pages/main_window.h"

#include <QBoxLayout>
#include <QDropEvent>
#include <QFileDialog>
#include <QMenuBar>
#include <QMimeData>
#include <QPushButton>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTabWidget>

#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"

namespace fusescope::ui {
namespace {

constexpr int kMessageMs = 8000;

QString dropped_file(const QDropEvent& event) {
  const QList<QUrl> urls = event.mimeData()->urls();
  return urls.size() == 1 ? urls.front().toLocalFile() : QString();
}

}  // namespace

MainWindow::MainWindow(QString sample_path)
    : sample_path_(std::move(sample_path)),
      session_(new Session(this)),
      failure_(make_banner("failure", QColor("#d55e00"))),
      doubts_(make_banner("doubts", QColor("#e69f00"))),
      caveats_(make_banner("caveats", QColor("#56b4e9"))),
      stack_(new QStackedWidget),
      pages_(new QTabWidget) {
  setWindowTitle("fusescope");
  setAcceptDrops(true);
  pages_->setObjectName("pages");
  pages_->setDocumentMode(true);
  for (const PageKind& kind : kPages) {
    QWidget* page = kind.make(*session_);
    page->setObjectName(QString(kind.name) + " page");
    page->setContentsMargins(0, 4, 0, 0);
    pages_->addTab(page, kind.title);
  }
  stack_->addWidget(make_start_page());
  stack_->addWidget(pages_);
  setCentralWidget(make_column({{failure_}, {doubts_}, {caveats_}, {stack_, 1}}));
  centralWidget()->layout()->setContentsMargins(6, 4, 6, 0);
  add_menus();
  follow_session();
}

void MainWindow::show_page(const QString& name) {
  pages_->setCurrentWidget(pages_->findChild<QWidget*>(name + " page"));
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (dropped_file(*event).isEmpty()) return;
  event->setDropAction(Qt::CopyAction);  // After a move, the source would delete the run.
  event->accept();
}

void MainWindow::dropEvent(QDropEvent* event) {
  session_->open(dropped_file(*event));
  event->setDropAction(Qt::CopyAction);
  event->accept();
}

QWidget* MainWindow::make_start_page() {
  QLabel* title = make_heading("start title", "fusescope");
  QFont font = title->font();
  font.setPointSizeF(2.5 * font.pointSizeF());
  title->setFont(font);
  QLabel* hint =
      make_label("start hint", "Open a run, or drop one here. To make one: fusescope record SCRIPT.py");
  auto* open = new QPushButton("Open a run...");
  auto* sample = new QPushButton("Open the sample");
  sample->setObjectName("open sample");
  connect(open, &QPushButton::clicked, this, &MainWindow::ask_for_run);
  connect(sample, &QPushButton::clicked, this, [this] { session_->open(sample_path_); });

  auto* page = new QWidget;
  auto* layout = new QVBoxLayout(page);
  layout->setSpacing(16);
  layout->addStretch(2);
  for (QLabel* label : {title, hint}) {
    label->setAlignment(Qt::AlignCenter);
    layout->addWidget(label);
  }
  layout->addWidget(make_row({{open}, {sample}}), 0, Qt::AlignHCenter);
  layout->addStretch(3);
  return page;
}

void MainWindow::add_menus() {
  QMenu* file = menuBar()->addMenu("&File");
  file->addAction("&Open...", QKeySequence::Open, this, &MainWindow::ask_for_run);
  file->addAction("Open the &sample", this, [this] { session_->open(sample_path_); });
  QAction* reload =
      file->addAction("&Reload", Qt::Key_F5, this, [this] { session_->open(session_->current()->path); });
  QAction* report =
      file->addAction("&Export HTML report...", Qt::CTRL | Qt::Key_E, this, &MainWindow::ask_for_report);
  reload->setObjectName("reload");
  report->setObjectName("export");
  file->addSeparator();
  file->addAction("&Quit", Qt::CTRL | Qt::Key_Q, this, &QWidget::close);

  QList<QAction*> need_run{reload, report};
  QMenu* view = menuBar()->addMenu("&View");
  for (int index = 0; index < pages_->count(); ++index) {
    need_run.push_back(view->addAction(pages_->tabText(index),
                                       QKeySequence(QString("Ctrl+%1").arg(index + 1)), this,
                                       [this, index] { pages_->setCurrentIndex(index); }));
  }
  for (QAction* action : need_run) {
    action->setEnabled(false);
    connect(session_, &Session::opened, action, [action] { action->setEnabled(true); });
  }
}

void MainWindow::follow_session() {
  QLabel* origin = make_label("origin");
  origin->setWordWrap(false);
  statusBar()->addWidget(origin, 1);
  connect(session_, &Session::opened, this, [this, origin](const RunResults& results) {
    origin->setText(to_qt(results.machine + "  |  " + results.command).simplified());
    show_results(results);
  });
  connect(session_, &Session::opening, this, [this](const QString& path) {
    show_banner(failure_, {});
    statusBar()->showMessage("Reading " + path);
  });
  connect(session_, &Session::exported, this, [this](const QString& path) {
    show_banner(failure_, {});
    statusBar()->showMessage("Wrote " + path, kMessageMs);
  });
  connect(session_, &Session::failed, this, [this](const QString& message) {
    statusBar()->clearMessage();
    const OpenRun* shown = session_->current();
    show_banner(failure_, shown == nullptr ? message : message + " Still showing " + shown->path + ".");
  });
}

void MainWindow::show_results(const RunResults& results) {
  setWindowTitle(QFileInfo(session_->current()->path).fileName() + " - fusescope");
  statusBar()->clearMessage();
  show_banner(doubts_, results.doubts ? to_qt(*results.doubts) + " See the Problems page." : QString());
  QStringList caveats;
  for (const std::string& caveat : results.caveats) caveats.push_back(to_qt(caveat));
  show_banner(caveats_, caveats.join('\n'));
  stack_->setCurrentWidget(pages_);
}

void MainWindow::ask_for_run() {
  const QString path =
      QFileDialog::getOpenFileName(this, "Open a run", {}, "Runs (*.fusescope);;All files (*)");
  if (!path.isEmpty()) session_->open(path);
}

void MainWindow::ask_for_report() {
  const QString suggestion = QFileInfo(session_->current()->path).completeBaseName() + ".html";
  const QString path = QFileDialog::getSaveFileName(this, "Export HTML report", suggestion, "HTML (*.html)");
  if (!path.isEmpty()) session_->export_report(path);
}

}  // namespace fusescope::ui
