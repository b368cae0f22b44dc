#include <QBoxLayout>
#include <QFontDatabase>
#include <QHeaderView>
#include <QScrollArea>
#include <algorithm>

#include "core/model/strings.h"
#include "core/pages/bar_drawings.h"
#include "core/pages/phase_drawing.h"
#include "core/report/overview.h"
#include "core/views/real_step_summary.h"
#include "core/views/tuning_summary.h"
#include "core/views/views.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/cards.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

constexpr int kTallestBarsPixels = 420;

// Sections stand one under the other, and each is hidden while the run has nothing for it.
class SummaryPage : public QScrollArea {
 public:
  // Without a session, nothing on it leads anywhere.
  explicit SummaryPage(Session* session) : session_(session) {
    steps_->follow_height(kTallestBarsPixels);
    leading_->horizontalHeader()->setStretchLastSection(true);
    QWidget* column = make_column({{tuning_},
                                   {real_steps_},
                                   {no_step_},
                                   {switches_},
                                   {kinds_},
                                   {regions_},
                                   {make_column({{make_heading({}, "Machine and versions")}, {machine_}})},
                                   {new QWidget, 1}});
    column->layout()->setSpacing(14);
    column->layout()->setContentsMargins(0, 6, 0, 0);
    setWidgetResizable(true);
    setFrameShape(QFrame::NoFrame);
    setWidget(column);
    if (session == nullptr) return;
    connect(session, &Session::opened, this, [this] { show_run(session_->shared()); });
    connect(session, &Session::selection_changed, this,
            [this] { leading_->select_row(session_->selected_row()); });
    connect(leading_, &TableView::row_chosen, session, &Session::select_row);
    connect(leading_, &TableView::activated, this, [session] { emit session->page_wanted("compare"); });
  }

  void show_run(const std::shared_ptr<const OpenRun>& open) {
    const RunResults& results = open->results;
    show_tuning(open->run);
    show_switches(open->run);
    qDeleteAll(real_steps_->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    const std::vector<const RealStep*> leading = leading_steps(open->run);
    for (const RealStep* step : leading) add_real_step(open, *step);
    real_steps_->setVisible(!leading.empty());
    no_step_->setVisible(leading.empty());
    const std::vector<StepFigures> figures = step_figures(open->run);
    steps_->set_maker([figures, open](double width) { return steps_drawing(figures, width); });
    steps_->setVisible(!figures.empty());
    const auto has = [&](Context context) {
      return std::ranges::any_of(figures,
                                 [&](const StepFigures& step) { return step.profile->context == context; });
    };
    QStringList notes;
    if (const auto part = open->run.fact("run", kPartialStepsFact))
      notes << to_qt(*part + " alone make up a compiler's bar.");
    if (has(Context::kImported)) notes << "A file's bar covers all of its steps.";
    kinds_note_->setText(notes.join(' '));
    kinds_note_->setVisible(!notes.isEmpty());
    const std::vector<std::string> sentences = other_summary_sentences(open->run, results.summary);
    sentences_->setText(to_qt(joined(sentences, "\n")));
    sentences_->setVisible(!sentences.empty());
    kinds_->setVisible(!figures.empty() || !sentences.empty());
    note_->setText(to_qt(kTimeKinds.front().title) + ". Double-click a row to compare its providers.");
    leading_->set_table(leading_regions(results.regions));
    leading_->fit_height();
    show_banner(caveats_, to_qt(joined(results.caveats, "\n")));
    regions_->setVisible(!open->run.regions.empty());
    machine_->setText(to_qt(results.machine + "\n" + versions_text(open->run)).trimmed());
  }

 private:
  void show_tuning(const Run& run) {
    qDeleteAll(tuning_->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    const std::vector<Headline> headlines = tuning_headlines(run);
    tuning_->setVisible(!headlines.empty());
    if (headlines.empty()) return;
    QLayout* column = tuning_->layout();
    column->addWidget(make_heading({}, "Before and after tuning"));
    column->addWidget(make_headline_row(headlines));
    QLabel* heading = make_heading({}, "The script as it is");
    heading->setContentsMargins(0, 8, 0, 0);
    column->addWidget(heading);
  }

  void show_switches(const Run& run) {
    qDeleteAll(switches_->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    switches_->setVisible(!run.switches.empty());
    if (run.switches.empty()) return;
    QLayout* column = switches_->layout();
    column->addWidget(make_heading({}, "What each switch won"));
    auto* table = new TableView("switches");
    table->horizontalHeader()->setStretchLastSection(true);
    table->set_table(switches_view(run));
    table->fit_height();
    column->addWidget(table);
    if (const std::string code = tuned_code(run); !code.empty()) {
      QLabel* lines = make_label("tuned code", to_qt("# The same without fusescope:\n" + code).trimmed());
      lines->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
      column->addWidget(lines);
    }
  }

  void add_real_step(const std::shared_ptr<const OpenRun>& open, const RealStep& step) {
    QLayout* column = real_steps_->layout();
    if (open->run.real_steps.size() > 1) column->addWidget(make_heading({}, to_qt(step.name)));
    column->addWidget(make_headline_row(headlines_of(open->run, step)));
    auto* phases = new DrawingView("phases");
    phases->follow_height(kTallestBarsPixels);
    phases->set_maker([open, &step](double width) { return phases_drawing(step, width); });
    column->addWidget(phases);
    if (session_ != nullptr)
      connect(phases, &DrawingView::box_chosen, this, [this] { emit session_->page_wanted("step"); });
    if (step.ops.empty() && open->findings.empty()) return;
    QLabel* heading = make_heading({}, "Findings, by the time that their remedy should win per step");
    heading->setContentsMargins(0, 8, 0, 0);
    column->addWidget(heading);
    if (const auto text = nothing_large_text(step, open->findings))
      column->addWidget(make_label("nothing large", to_qt(*text)));
    for (std::size_t index = 0, place = 0; index < open->findings.size(); ++index) {
      if (open->findings[index].step != &step) continue;
      std::function<void()> follow;
      if (session_ != nullptr) follow = [this, index] { emit session_->evidence_wanted(index); };
      column->addWidget(make_finding_card(++place, open->findings[index], follow));
    }
  }

  Session* session_;
  QWidget* tuning_ = make_column({});
  QWidget* switches_ = make_column({});
  QWidget* real_steps_ = make_column({});
  QLabel* no_step_ = make_label("summary hint",
                                "This run does not have the script's real step, and so has no findings. This "
                                "measures it: fusescope trace SCRIPT.py");
  DrawingView* steps_ = new DrawingView("steps");
  QLabel* sentences_ = make_label("summary sentences");
  QLabel* kinds_note_ = make_label("kinds note");
  QWidget* kinds_ =
      make_column({{make_heading({}, "Device time by kind of work")}, {kinds_note_}, {steps_}, {sentences_}});
  TableView* leading_ = new TableView("leading regions");
  QLabel* note_ = make_label("leading note");
  QLabel* caveats_ = make_banner("leading caveats", kCaveatColor);
  QWidget* regions_ = make_column(
      {{make_heading({}, "The regions where compilers differ most")}, {note_}, {leading_}, {caveats_}});
  QLabel* machine_ = make_label("machine");
};

}  // namespace

QWidget* make_summary_page(Session& session) { return new SummaryPage(&session); }

QWidget* make_summary_preview(const std::shared_ptr<const OpenRun>& outline) {
  auto* page = new SummaryPage(nullptr);
  page->show_run(outline);
  return page;
}

}  // namespace fusescope::ui
