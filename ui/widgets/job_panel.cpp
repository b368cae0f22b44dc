#include "ui/widgets/job_panel.h"

#include <QFontDatabase>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>

#include "ui/widgets/parts.h"

namespace fusescope::ui {

QWidget* make_job_panel(Job& job) {
  constexpr int kMostLines = 10'000;
  QLabel* state = make_heading("job state");
  QLabel* failure = make_banner("job failure", kFailureColor);
  auto* bar = new QProgressBar;
  bar->setAccessibleName("progress");
  QPushButton* stop = make_button("job stop", "Stop");
  QPushButton* hide = make_button("job hide", "Hide");
  auto* output = new QPlainTextEdit;
  output->setObjectName("job output");
  output->setAccessibleName("output");
  output->setReadOnly(true);
  output->setMaximumBlockCount(kMostLines);
  output->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  QWidget* panel = make_column({{make_row({{state, 2}, {bar, 1}, {stop}, {hide}})}, {failure}, {output, 1}});
  panel->hide();

  const auto show_state = [=](const QString& text, bool is_running) {
    state->setText(text);
    bar->setVisible(is_running);
    stop->setVisible(is_running);
    hide->setVisible(!is_running);
  };
  QObject::connect(stop, &QPushButton::clicked, &job, &Job::stop);
  QObject::connect(hide, &QPushButton::clicked, panel, &QWidget::hide);
  QObject::connect(&job, &Job::printed, output, &QPlainTextEdit::appendPlainText);
  QObject::connect(&job, &Job::started, panel, [=](const QString& title) {
    show_state("Running", true);
    show_banner(failure, {});
    output->setPlainText(title);
    bar->setRange(0, 0);
    panel->show();
  });
  QObject::connect(&job, &Job::progressed, panel, [=](double share, const QString& text) {
    state->setText(text);
    bar->setRange(0, 100);
    bar->setValue(static_cast<int>(100 * share));
  });
  QObject::connect(&job, &Job::finished, panel, [=](const QString& cause) {
    show_state(cause.isEmpty() ? "Finished" : "Failed", false);
    show_banner(failure, cause);
  });
  return panel;
}

}  // namespace fusescope::ui
