#include <QComboBox>
#include <QPushButton>
#include <algorithm>

#include "core/findings/finding.h"
#include "core/pages/op_plots.h"
#include "core/trace/op_links.h"
#include "core/views/views.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/module_tree_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot_view.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

// The rows of the table and of both plots are the positions in `ops`.
struct ModuleOps {
  std::vector<OpTotal> ops;
  Table table;
  Plot roofline;
  Plot bandwidth;
};

ModuleOps ops_in(const RealStep& step, const std::optional<std::string>& module) {
  Run part{.real_steps = {module ? within_module(step, *module) : step}};
  RealStep& own = part.real_steps.front();
  ModuleOps found{{}, ops_view(part), roofline_plot(own), op_bandwidth_plot(own)};
  found.ops = std::move(own.ops);
  return found;
}

class OpsPage : public QWidget {
 public:
  explicit OpsPage(Session& session) : session_(session) {
    timeline_->setToolTip("Shows the op's longest kernel on the Step page");
    compare_->setToolTip("Compares compilers on the region that was cut from the op's line");
    QWidget* bar =
        make_row({{note_, 3}, {timeline_}, {compare_}, {segments_}, {table_->make_search_box(), 1}});
    QWidget* upper = make_splitter(Qt::Horizontal, {{make_column({{chooser_}, {tree_, 1}}), 27},
                                                    {make_column({{bar}, {table_, 1}}), 73}});
    QWidget* plots = make_splitter(Qt::Horizontal, {{roofline_, 50}, {bandwidth_, 50}});
    fill(this,
         with_hint(
             make_splitter(Qt::Vertical, {{upper, 52}, {plots, 48}}), session, "ops",
             [](const Run& run) {
               return std::ranges::all_of(run.real_steps,
                                          [](const RealStep& step) { return step.ops.empty(); });
             },
             "This run has no ops of a real step. Each of these finds them:\n\nfusescope trace SCRIPT.py\n"
             "fusescope import TRACE.json"));

    connect(&session, &Session::opened, this, [this] { show_run(); });
    connect(&session, &Session::op_wanted, this, [this](const RealStep* step, std::size_t row) {
      emit session_.page_wanted("ops");
      show_step(static_cast<int>(step - run().real_steps.data()), row);
    });
    connect(chooser_, &QComboBox::activated, this, [this](int index) { show_step(index); });
    connect(tree_, &QTreeWidget::currentItemChanged, this, [this] { filter(); });
    connect(table_, &TableView::row_chosen, this, [this](std::size_t row) { choose(row); });
    for (PlotView* plot : {roofline_, bandwidth_})
      connect(plot, &PlotView::row_chosen, this, [this](std::size_t row) { choose(row); });
    connect(timeline_, &QPushButton::clicked, this,
            [this] { emit session_.work_wanted(step_, ops_.at(*row_)); });
    for (const auto& [button, page] : {std::pair{compare_, "compare"}, {segments_, "segments"}}) {
      connect(button, &QPushButton::clicked, this, [this, page = page] {
        session_.select_region(region_->id);
        emit session_.page_wanted(page);
      });
    }
  }

 private:
  [[nodiscard]] const Run& run() const { return session_.current()->run; }

  void show_run() {
    chooser_->clear();
    for (const RealStep& step : run().real_steps) chooser_->addItem(to_qt(step.name));
    chooser_->setVisible(run().real_steps.size() > 1);
    for (QPushButton* button : {compare_, segments_}) button->setVisible(!run().regions.empty());
    const std::vector<const RealStep*> leading = leading_steps(run());
    if (!leading.empty()) show_step(static_cast<int>(leading.front() - run().real_steps.data()));
  }

  void show_step(int index, std::optional<std::size_t> row = std::nullopt) {
    chooser_->setCurrentIndex(index);
    step_ = &run().real_steps.at(index);
    tree_->show_step(*step_);
    filter(row);
  }

  void filter(std::optional<std::size_t> row = std::nullopt) {
    ops_.clear();
    choose(std::nullopt);
    session_.compute(
        this, [step = step_, module = tree_->chosen_module()](const Run&) { return ops_in(*step, module); },
        [this, row, request = ++latest_request_](ModuleOps& found) {
          if (request != latest_request_) return;
          ops_ = std::move(found.ops);
          table_->set_table(std::move(found.table));
          roofline_->set_plot(found.roofline);
          bandwidth_->set_plot(found.bandwidth);
          choose(row);
        });
  }

  void choose(std::optional<std::size_t> row) {
    row_ = row < ops_.size() ? row : std::nullopt;
    table_->select_row(row_);
    for (PlotView* plot : {roofline_, bandwidth_}) plot->select_row(row_);
    region_ = row_ ? region_of(run(), *step_, ops_[*row_]) : nullptr;
    timeline_->setEnabled(row_.has_value());
    compare_->setEnabled(region_ != nullptr);
    segments_->setEnabled(region_ != nullptr &&
                          std::ranges::count(run().graphs, region_->id, &SegmentGraph::region) > 0);
    if (!row_) return note_->setText("Times are per step. Choose an op to follow it.");
    const std::optional<SourceLine>& source = ops_[*row_].source;
    note_->setText(to_qt(region_ != nullptr ? "In " + region_title(*region_)
                                            : (source ? line_text(*source) : "Its line is unknown.")));
  }

  Session& session_;
  QComboBox* chooser_ = make_choice("step chooser");
  ModuleTreeView* tree_ = new ModuleTreeView("modules");
  TableView* table_ = new TableView("ops");
  PlotView* roofline_ = new PlotView("roofline");
  PlotView* bandwidth_ = new PlotView("op bandwidth");
  QLabel* note_ = make_label("op note");
  QPushButton* timeline_ = make_button("op timeline", "Timeline");
  QPushButton* compare_ = make_button("op region", "Region");
  QPushButton* segments_ = make_button("op segments", "Segment graph");
  const RealStep* step_ = nullptr;
  std::vector<OpTotal> ops_;
  std::optional<std::size_t> row_;
  const Region* region_ = nullptr;
  std::uint64_t latest_request_ = 0;
};

}  // namespace

QWidget* make_ops_page(Session& session) { return new OpsPage(session); }

}  // namespace fusescope::ui
