#include <fmt/core.h>

#include <QAction>
#include <QLayout>
#include <QLineEdit>
#include <algorithm>

#include "core/model/strings.h"
#include "core/pages/colors.h"
#include "core/pages/perfetto.h"
#include "core/pages/timeline_style.h"
#include "core/views/evidence.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/pages/pages.h"
#include "ui/widgets/facts_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/saving.h"
#include "ui/widgets/timeline_view.h"

namespace fusescope::ui {
namespace {

struct OpenTimeline {
  std::shared_ptr<const OpenRun> open;  // What the timeline points into
  Timeline timeline;
};

QWidget* make_cause_key(Cause cause) {
  QPixmap swatch(11, 11);
  swatch.fill(QColor(to_qt(cause_color(cause))));
  QLabel* picture = make_label({});
  picture->setPixmap(swatch);
  picture->setFixedWidth(swatch.width());
  QLabel* name = make_label({}, to_qt(name_of(cause)) + "  ");
  name->setWordWrap(false);
  QWidget* key = make_row({{picture}, {name}});
  key->setToolTip(as_rich_text(to_qt(cause_meaning(cause))));
  return key;
}

class StepPage : public QWidget {
 public:
  explicit StepPage(Session& session) : session_(session) {
    QLabel* title = make_label({}, "Idle for:");
    title->setWordWrap(false);
    QWidget* legend = make_row({{title}});
    for (std::size_t cause = 0; cause < kCountOf<Cause>; ++cause)
      legend->layout()->addWidget(keys_.at(cause) = make_cause_key(static_cast<Cause>(cause)));
    found_->setWordWrap(false);
    search_->setMinimumWidth(160);
    QWidget* bar = make_row({{legend}, {new QWidget, 1}, {found_}, {search_}, {make_tools(add_actions())}});
    fill(this, with_hint(
                   make_column({{bar},
                                {make_splitter(Qt::Horizontal, {{view_, 76}, {details_, 24}}), 1},
                                {stretch_},
                                {caveat_}}),
                   session, "step", [](const Run& run) { return run.traces.empty(); },
                   "This run has no timeline. Each of these makes one:\n\nfusescope trace SCRIPT.py\n"
                   "fusescope import TRACE.json"));

    connect(&session, &Session::opened, this, [this] { load(); });
    connect(&session, &Session::evidence_wanted, this, [this](std::size_t finding) {
      once_loaded([this, finding] { show_evidence(shown_->open->findings.at(finding)); });
    });
    connect(&session, &Session::work_wanted, this, [this](const RealStep* step, const OpTotal& op) {
      once_loaded([this, step, op] { arrive(nullptr, longest_work_of(shown_->timeline, *step, op)); });
    });
    connect(view_, &TimelineView::span_chosen, this, [this](std::optional<SpanId> id) {
      if (!id) finding_ = nullptr;
      if (shown_) choose(id);
    });
    connect(view_, &TimelineView::stretch_chosen, this, [this](std::optional<TimeRange> stretch) {
      const std::size_t process =
          view_->selected() ? view_->timeline().lanes[view_->selected()->lane].process : 0;
      stretch_->setText(stretch ? to_qt(range_text(view_->timeline(), *stretch, process))
                                : "Drag on the ruler to measure a stretch of time.");
    });
    connect(search_, &QLineEdit::textChanged, this, [this] { search(); });
    connect(search_, &QLineEdit::returnPressed, this, [this] { go_to_match(1); });
  }

 private:
  QList<QAction*> add_actions() {
    const auto add = [&](const QString& title, const QKeySequence& key, const std::function<void()>& act) {
      QAction* action = addAction(title, key, this, act);
      action->setObjectName("timeline " + title);
      return action;
    };
    add("Search", QKeySequence::Find, [this] { search_->setFocus(); });
    return {add("Previous", Qt::SHIFT | Qt::Key_F3, [this] { go_to_match(-1); }),
            add("Next", Qt::Key_F3, [this] { go_to_match(1); }),
            view_->actions().at(0),
            view_->actions().at(1),
            view_->actions().at(2),
            add("Export for Perfetto", {}, [this] {
              if (shown_)
                save_as(this, "timeline", "json",
                        [shown = shown_] { return perfetto_json(shown->timeline); });
            })};
  }

  void load() {
    shown_.reset();
    waiting_ = nullptr;
    finding_ = nullptr;
    matches_ = {};
    view_->set_timeline(std::make_shared<Timeline>());
    details_->start_over();
    session_.compute(
        this,
        [open = session_.shared()](const Run& run) {
          return std::make_shared<const OpenTimeline>(OpenTimeline{open, timeline_of(run)});
        },
        [this](const std::shared_ptr<const OpenTimeline>& loaded) { show_timeline(loaded); });
  }

  void show_timeline(const std::shared_ptr<const OpenTimeline>& loaded) {
    shown_ = loaded;
    view_->set_timeline({loaded, &loaded->timeline});
    const std::vector<Cause> causes = causes_in(loaded->timeline);
    for (std::size_t cause = 0; cause < keys_.size(); ++cause)
      keys_.at(cause)->setVisible(std::ranges::count(causes, static_cast<Cause>(cause)) > 0);
    show_banner(caveat_, to_qt(timeline_caveat(loaded->open->run, loaded->timeline)));
    choose(std::nullopt);
    search();
    if (waiting_) std::exchange(waiting_, nullptr)();
  }

  void once_loaded(std::function<void()> act) {
    emit session_.page_wanted("step");
    if (shown_) return act();
    waiting_ = std::move(act);
  }

  void show_evidence(const Finding& finding) { arrive(&finding, evidence_of(shown_->timeline, finding)); }

  void arrive(const Finding* finding, std::optional<SpanId> id) {
    finding_ = finding;
    view_->setFocus();
    if (id) {
      const TimeRange step = step_around(shown_->timeline, *id);
      view_->set_range(step);
      return go_to(*id);
    }
    choose(std::nullopt);
    details_->add_heading("The traced steps do not show it.");
  }

  void go_to(const SpanId& id) {
    view_->reveal(id);
    choose(id);
  }

  void choose(std::optional<SpanId> id) {
    details_->start_over();
    std::vector<SpanId> links;
    if (id) links = describe(*id);
    view_->select(id, std::move(links));
    if (finding_ != nullptr) {
      details_->add_heading(
          to_qt(fmt::format("Finding: {}, {}", name_of(finding_->kind), price_text(*finding_))));
      details_->add_fact({}, to_qt(quoted_code(finding_->text)));
      details_->add_fact({}, to_qt(quoted_code(finding_->advice)));
    } else if (!id) {
      introduce();
    }
  }

  std::vector<SpanId> describe(const SpanId& id) {
    const Timeline& timeline = shown_->timeline;
    const SpanDetails details = details_of(timeline, id);
    details_->add_heading(to_qt(details.title));
    std::vector<SpanId> links;
    for (const SpanFact& fact : details.facts) {
      std::function<void()> follow;
      if (fact.link) follow = [this, link = links.emplace_back(*fact.link)] { go_to(link); };
      details_->add_fact(to_qt(fact.topic), to_qt(fact.text), follow);
    }
    const Lane& lane = timeline.lanes[id.lane];
    if (const OpTotal* op = lane.kind == LaneKind::kWork ? op_total_of(timeline, id) : nullptr) {
      details_->add_fact({}, "Show it among the ops",
                         [this, op, step = timeline.process_of(id).step_on(lane.device)] {
                           emit session_.op_wanted(step, static_cast<std::size_t>(op - step->ops.data()));
                         });
    }
    return links;
  }

  void introduce() {
    details_->add_heading("Click a bar to see where it comes from");
    details_->add_fact({}, "The wheel zooms, and dragging pans. Click a lane's title to fold it.");
    const std::vector<Finding>& findings = shown_->open->findings;
    if (!findings.empty()) details_->add_heading("Findings");
    for (const Finding& finding : findings)
      details_->add_fact(to_qt(price_text(finding)), to_qt(name_of(finding.kind)),
                         [this, &finding] { show_evidence(finding); });
  }

  void search() {
    if (!shown_) return;
    session_.compute(
        this,
        [shown = shown_, text = search_->text().toStdString()](const Run&) {
          return search_spans(shown->timeline, text);
        },
        [this, request = ++latest_search_](SpanMatches& matches) {
          if (request != latest_search_) return;
          matches_ = std::move(matches);
          view_->set_matches(matches_.names);
          found_->setText(matches_.names.empty() ? QString()
                                                 : to_qt(counted(std::ssize(matches_.spans), "bar") + ", " +
                                                         time_text(matches_.total_ns / 1e3)));
        });
  }

  void go_to_match(std::ptrdiff_t steps) {
    const std::ptrdiff_t count = std::ssize(matches_.spans);
    if (count == 0) return;
    const std::ptrdiff_t place =
        std::ranges::find(matches_.spans, view_->selected()) - matches_.spans.begin();
    go_to(matches_.spans[place == count && steps > 0 ? 0 : (place + count + steps) % count]);
  }

  Session& session_;
  TimelineView* view_ = new TimelineView("timeline");
  FactsView* details_ = new FactsView("timeline details");
  QLineEdit* search_ = make_search("timeline search");
  QLabel* found_ = make_label("timeline matches");
  QLabel* stretch_ = make_label("timeline stretch");
  QLabel* caveat_ = make_banner("timeline caveat", kCaveatColor);
  std::array<QWidget*, kCountOf<Cause>> keys_{};
  std::shared_ptr<const OpenTimeline> shown_;  // Null while it is being made
  std::function<void()> waiting_;
  const Finding* finding_ = nullptr;  // The one that led here
  SpanMatches matches_;
  std::uint64_t latest_search_ = 0;
};

}  // namespace

QWidget* make_step_page(Session& session) { return new StepPage(session); }

}  // namespace fusescope::ui
