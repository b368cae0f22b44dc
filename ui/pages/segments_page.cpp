#include <QComboBox>
#include <QLineEdit>
#include <QStackedWidget>
#include <QTabWidget>
#include <algorithm>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/pages/segment_drawing.h"
#include "core/views/segment_tables.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

constexpr std::size_t kSides = 2;

// A region's graphs, or one imported graph.
using Group = std::vector<const SegmentGraph*>;

struct Layouts {
  std::vector<GraphFigures> graphs;
  std::vector<Drawing> drawings;  // Empty without Graphviz
  QString failure;
};

std::vector<Group> groups_of(const Run& run) {
  std::vector<Group> groups;
  for (const SegmentGraph* graph : ranked_graphs(run)) {
    const bool belongs = !groups.empty() && graph->region && groups.back().front()->region == graph->region &&
                         groups.back().size() < kSides;
    (belongs ? groups.back() : groups.emplace_back()).push_back(graph);
  }
  return groups;
}

Layouts lay_out_group(const Run& run, const Group& group) {
  Layouts layouts;
  for (const SegmentGraph* graph : group) layouts.graphs.push_back(graph_figures(run, *graph));
  try {
    layouts.drawings = segment_drawings(layouts.graphs);
  } catch (const Error& error) {
    layouts.failure = error.what();
  }
  return layouts;
}

class SegmentsPage : public QWidget {
 public:
  explicit SegmentsPage(Session& session) : session_(session) {
    for (std::size_t side = 0; side < kSides; ++side) {
      const QString name = side == 0 ? "left graph" : "right graph";
      views_.at(side) = new DrawingView(name);
      headings_.at(side) = make_heading(name + " heading");
      graphs_->addWidget(
          make_column({{make_row({{headings_.at(side), 1}, {make_tools(views_.at(side)->actions())}})},
                       {views_.at(side), 1}}));
      connect(views_.at(side), &DrawingView::box_chosen, this,
              [this, side](const std::string& key) { select(side, key); });
    }
    tabs_->setDocumentMode(true);
    tabs_->addTab(make_splitter(Qt::Horizontal, {{description_, 45}, {code_, 55}}), "Selected segment");
    tabs_->addTab(table_, "Segments");
    tabs_->addTab(cuts_, "Cuts and their costs");
    fill(this, with_hint(
                   make_column({{make_row({{chooser_, 3}, {search_, 1}})},
                                {failure_},
                                {make_splitter(Qt::Vertical, {{graphs_, 72}, {tabs_, 28}}), 1}}),
                   session, "segments", [](const Run& run) { return run.graphs.empty(); },
                   "This run has no segment graphs. Each of these makes some:\n\nfusescope record "
                   "SCRIPT.py\nfusescope import NVFUSER_DUMP.txt"));

    connect(&session, &Session::opened, this, [this] {
      groups_.clear();
      show_layouts({});
    });
    session.derive(this, groups_of, [this](const std::vector<Group>& groups) { show_groups(groups); });
    connect(&session, &Session::selection_changed, this, [this] { follow_selection(); });
    connect(chooser_, &QComboBox::activated, this, [this](int index) {
      if (const auto& region = groups_.at(index).front()->region) session_.select_region(*region);
      show_group(index);
    });
    connect(search_, &QLineEdit::textChanged, this, [this] { search(); });
    connect(table_, &TableView::row_chosen, this, [this](std::size_t row) {
      const std::size_t left = shown_.graphs.front().segments.size();
      const std::size_t side = row < left ? 0 : 1;
      select(side, shown_.graphs.at(side).segments.at(row - side * left).segment->id);
    });
  }

 private:
  void show_groups(const std::vector<Group>& groups) {
    groups_ = groups;
    QStringList titles;
    for (const Group& group : groups) {
      const SegmentGraph& graph = *group.front();
      titles.push_back(
          to_qt(graph.region ? session_.current()->results.heading_of(*graph.region) : graph.name));
    }
    chooser_->clear();
    chooser_->addItems(titles);
    wanted_ = -1;
    follow_selection();
    if (wanted_ < 0 && !groups.empty()) show_group(0);
  }

  void follow_selection() {
    const auto found = std::ranges::find_if(
        groups_, [&](const Group& group) { return group.front()->region == session_.selected_id(); });
    if (found != groups_.end()) show_group(static_cast<int>(found - groups_.begin()));
  }

  void show_group(int index) {
    if (std::exchange(wanted_, index) == index) return;
    chooser_->setCurrentIndex(index);
    session_.compute(
        this, [group = groups_.at(index)](const Run& run) { return lay_out_group(run, group); },
        [this, index](const Layouts& layouts) {
          if (index == wanted_) show_layouts(layouts);
        });
  }

  void show_layouts(const Layouts& layouts) {
    shown_ = layouts;
    show_banner(failure_, layouts.failure);
    graphs_->setVisible(layouts.failure.isEmpty());
    for (std::size_t side = 0; side < kSides; ++side) {
      const bool is_drawn = side < layouts.drawings.size();
      graphs_->widget(static_cast<int>(side))->setVisible(is_drawn || side == 0);
      views_.at(side)->set_drawing(is_drawn ? layouts.drawings[side] : Drawing{});
      headings_.at(side)->setText(is_drawn ? to_qt(layouts.drawings[side].title) : "");
    }
    if (layouts.drawings.size() == kSides) {
      constexpr int kScale = 100;  // Sizes beyond the screen keep their proportions.
      graphs_->setSizes({kScale * static_cast<int>(layouts.drawings.front().width),
                         kScale * static_cast<int>(layouts.drawings.back().width)});
    }
    table_->set_table(segments_table(layouts.graphs));
    cuts_->set_table(edges_table(layouts.graphs));
    description_->setPlainText({});
    code_->setPlainText({});
    if (!layouts.failure.isEmpty()) tabs_->setCurrentWidget(table_);
    if (!layouts.graphs.empty() && !layouts.graphs.front().segments.empty()) {
      describe(*std::ranges::max_element(layouts.graphs.front().segments, {}, &SegmentFigures::device_us));
    }
    if (!search_->text().isEmpty()) search();
  }

  void describe(const SegmentFigures& figures) {
    description_->setPlainText(to_qt(segment_text(figures)));
    code_->setPlainText(to_qt(figures.segment->code.value_or(figures.segment->expressions.value_or(""))));
  }

  void light_where(std::size_t side, const std::function<bool(const SegmentFigures&)>& is_lit) {
    std::set<std::string> keys;
    for (const SegmentFigures& figures : shown_.graphs[side].segments) {
      if (is_lit(figures)) keys.insert(figures.segment->id);
    }
    views_.at(side)->light(keys);
  }

  void select(std::size_t side, const std::string& id) {
    const SegmentFigures& chosen =
        *std::ranges::find(shown_.graphs.at(side).segments, id,
                           [](const SegmentFigures& figures) { return figures.segment->id; });
    describe(chosen);
    for (std::size_t other = 0; other < shown_.graphs.size(); ++other) {
      light_where(other, [&](const SegmentFigures& figures) {
        return other == side ? &figures == &chosen : figures.segment->shares_ops_with(*chosen.segment);
      });
    }
  }

  void search() {
    const std::string wanted = lower_case(search_->text().toStdString());
    for (std::size_t side = 0; side < shown_.graphs.size(); ++side) {
      light_where(side, [&](const SegmentFigures& figures) {
        return !wanted.empty() &&
               contains(lower_case(segment_text(figures) + figures.segment->expressions.value_or("")),
                        wanted);
      });
    }
  }

  Session& session_;
  QComboBox* chooser_ = make_choice("graph chooser");
  QLineEdit* search_ = make_search("graph search");
  QLabel* failure_ = make_banner("graph failure", QColor("#e69f00"));
  QSplitter* graphs_ = make_splitter(Qt::Horizontal, {});
  std::array<DrawingView*, kSides> views_{};
  std::array<QLabel*, kSides> headings_{};
  QTabWidget* tabs_ = new QTabWidget;
  QPlainTextEdit* description_ = make_code_view("segment description");
  QPlainTextEdit* code_ = make_code_view("segment code");
  TableView* table_ = new TableView("segments");
  TableView* cuts_ = new TableView("cuts");
  std::vector<Group> groups_;
  Layouts shown_;
  int wanted_ = -1;
};

}  // namespace

QWidget* make_segments_page(Session& session) { return new SegmentsPage(session); }

}  // namespace fusescope::ui
