#include <QAction>

#include "core/pages/flame_drawing.h"
#include "core/views/host_tables.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/drawing_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {
namespace {

class HostPage : public QWidget {
 public:
  explicit HostPage(Session& session) : session_(session) {
    QAction* back = addAction("Whole call", Qt::Key_Escape, this, [this] { focus(std::nullopt); });
    back->setObjectName("flame reset");
    QWidget* flame_pane = make_column(
        {{make_row({{heading_, 1}, {make_tools({back, flame_->actions().at(3), flame_->actions().at(4)})}})},
         {flame_, 1}});
    QWidget* scopes_pane =
        make_column({{make_row({{make_label("scopes note", "Click a box to zoom in on it."), 3},
                                {scopes_->make_search_box(), 1}})},
                     {scopes_, 1}});
    fill(this, with_hint(
                   make_splitter(Qt::Vertical, {{totals_, 24}, {flame_pane, 48}, {scopes_pane, 28}}), session,
                   "host", [](const Run& run) { return run.host_profiles.empty(); },
                   "This run has no host times. This measures what a compiler's calls cost the "
                   "host:\n\nfusescope host RUN [REGION]"));

    connect(&session, &Session::opened, this, [this] {
      shown_ = nullptr;
      rows_.clear();
      flame_->set_drawing({});
      totals_->set_table(with_region_names(host_totals(session_.current()->run), session_.current()->run));
      if (!profiles().empty()) show_profile(0);
    });
    connect(&session, &Session::selection_changed, this, [this] {
      const auto found = std::ranges::find(profiles(), session_.selected_id(), &HostProfile::region);
      if (found != profiles().end() && shown_->region != found->region)
        show_profile(found - profiles().begin());
    });
    connect(totals_, &TableView::row_chosen, this, [this](std::size_t row) {
      show_profile(row);
      if (shown_->region) session_.select_region(*shown_->region);
    });
    connect(scopes_, &TableView::row_chosen, this,
            [this](std::size_t row) { flame_->light({std::to_string(row)}); });
    connect(flame_, &DrawingView::box_chosen, this,
            [this](const std::string& key) { focus(std::stoul(key)); });
  }

 private:
  [[nodiscard]] const std::vector<HostProfile>& profiles() const {
    return session_.current()->run.host_profiles;
  }

  void show_profile(std::size_t index) {
    shown_ = &profiles().at(index);
    rows_ = host_rows(*shown_);
    totals_->select_row(index);
    heading_->setText(
        to_qt(after_region_name(session_.current()->run, shown_->region, shown_->name) +
              (shown_->scopes.empty() ? ": the compiler's timers saw nothing of this call" : "")));
    Table table = host_table(rows_);
    for (const char* key : {"region", "provider", "mode", "status", "note"})
      table.columns[table.column_index(key)].primary = false;
    scopes_->set_table(std::move(table));
    focus(std::nullopt);
  }

  void focus(std::optional<std::size_t> row) {
    flame_->set_maker([this, row](double width) { return flame_drawing(rows_, width, row); });
    flame_->light({});
    scopes_->select_row(row);
  }

  Session& session_;
  TableView* totals_ = new TableView("host totals");
  QLabel* heading_ = make_heading("flame heading");
  DrawingView* flame_ = new DrawingView("flame graph");
  TableView* scopes_ = new TableView("host scopes");
  const HostProfile* shown_ = nullptr;
  std::vector<HostRow> rows_;
};

}  // namespace

QWidget* make_host_page(Session& session) { return new HostPage(session); }

}  // namespace fusescope::ui
