#include "ui/widgets/timeline_pane.h"

#include <fmt/core.h>

#include <QAction>
#include <QLineEdit>
#include <algorithm>

#include "core/model/strings.h"
#include "core/pages/perfetto.h"
#include "core/views/evidence.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/widgets/saving.h"

namespace fusescope::ui {

TimelinePane::TimelinePane(Session& session, QWidget* legend) : session_(session) {
  details_->setObjectName("timeline details");
  details_->setAccessibleName(details_->objectName());
  details_->setOpenLinks(false);
  // Both colours read on a light and on a dark page.
  details_->document()->setDefaultStyleSheet(
      "p { margin: 5px 0; white-space: pre-wrap } span { color: #808890 } a { color: #2f86d6 }");
  // Later, since following a link replaces the text that is handling the click.
  const auto follow = [this](const QUrl& url) {
    const std::size_t index = url.fragment().toUInt();
    // A copy, since it empties the list.
    if (const std::function<void()> act = index < links_.size() ? links_[index] : nullptr) act();
  };
  connect(details_, &QTextBrowser::anchorClicked, this, follow, Qt::QueuedConnection);
  found_->setWordWrap(false);
  search_->setFixedWidth(200);
  QWidget* bar = make_row({{legend, 1}, {found_}, {search_}, {make_tools(add_actions())}});
  fill(
      this,
      make_column(
          {{bar}, {make_splitter(Qt::Horizontal, {{view_, 76}, {details_, 24}}), 1}, {stretch_}, {caveat_}}));
  remember_sizes(findChild<QSplitter*>(), session.settings, "timeline");
  connect(&session, &Session::went, this, &TimelinePane::arrive_if_wanted);
  connect(view_, &TimelineView::span_chosen, this, [this](std::optional<SpanId> id) {
    if (!id) finding_ = nullptr;
    choose(id);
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

QList<QAction*> TimelinePane::add_actions() {
  QAction* find = add_action(view_, "Search", {QKeySequence::Find}, [this] { search_->setFocus(); });
  QAction* previous = add_action(view_, "Previous", {Qt::SHIFT | Qt::Key_F3}, [this] { go_to_match(-1); });
  QAction* next = add_action(view_, "Next", {Qt::Key_F3}, [this] { go_to_match(1); });
  for (QAction* action : {find, previous, next}) action->setShortcutContext(Qt::WindowShortcut);
  QAction* save = add_action(view_, "Export for Perfetto", {}, [this] {
    save_as(this, "timeline", "json",
            [open = open_, timeline = timeline_] { return perfetto_json(*timeline); });
  });
  return QList{previous, next} + view_->actions().first(3) + QList{save};
}

void TimelinePane::show_lanes(const page::Lanes& lanes, const std::shared_ptr<const OpenRun>& open) {
  finding_ = nullptr;
  matches_ = {};
  view_->set_timeline(timeline_ = lanes.timeline);
  open_ = open;
  show_banner(caveat_, to_qt(lanes.caveat));
  choose(std::nullopt);
  search();
  arrive_if_wanted();
}

void TimelinePane::arrive_if_wanted() {
  if (open_ != session_.shared()) return;
  if (const std::optional<page::Destination> destination = session_.take_arrival()) arrive(*destination);
}

void TimelinePane::arrive(const page::Destination& destination) {
  finding_ = destination.finding;
  view_->setFocus();
  if (const auto id = finding_ != nullptr ? evidence_of(*timeline_, *finding_)
                                          : longest_work_of(*timeline_, *destination.step, *destination.op)) {
    view_->set_range(step_around(*timeline_, *id));
    return go_to(*id);
  }
  choose(std::nullopt, "The traced steps do not show it.");
}

void TimelinePane::go_to(const SpanId& id) {
  view_->reveal(id);
  choose(id);
}

void TimelinePane::add_fact(const std::string& topic, std::string_view text, std::function<void()> follow) {
  facts_ += markup(follow ? R"(<p><span>{0}</span><a href="#{2}">{1}</a></p>)" : "<p><span>{0}</span>{1}</p>",
                   topic.empty() ? "" : topic + ": ", text, links_.size());
  links_.push_back(std::move(follow));
}

void TimelinePane::choose(std::optional<SpanId> id, const char* remark) {
  facts_ = {};
  links_.clear();
  std::vector<SpanId> links;
  if (id) links = describe(*id);
  view_->select(id, std::move(links));
  if (finding_ != nullptr) {
    add_heading(fmt::format("Finding: {}, {}", name_of(finding_->kind), price_text(*finding_)));
    add_fact({}, quoted_code(finding_->text));
    add_fact({}, quoted_code(finding_->advice));
  } else if (!id) {
    introduce();
  }
  add_heading(remark);
  details_->setHtml(to_qt(facts_.text));
}

std::vector<SpanId> TimelinePane::describe(const SpanId& id) {
  const Timeline& timeline = *timeline_;
  const SpanDetails details = details_of(timeline, id);
  add_heading(details.title);
  std::vector<SpanId> links;
  for (const SpanFact& fact : details.facts) {
    std::function<void()> follow;
    if (fact.link) follow = [this, link = links.emplace_back(*fact.link)] { go_to(link); };
    add_fact(fact.topic, fact.text, follow);
  }
  const Lane& lane = timeline.lanes[id.lane];
  if (const OpTotal* op = lane.kind == LaneKind::kWork ? op_total_of(timeline, id) : nullptr) {
    add_fact({}, "Show it among the ops", [this, op, step = timeline.process_of(id).step_on(lane.device)] {
      session_.go({.page = "ops", .step = step, .op_row = op - step->ops.data()});
    });
  }
  return links;
}

void TimelinePane::introduce() {
  add_heading("Click a bar to see where it comes from");
  add_fact({}, "The wheel zooms, and dragging pans. Click a lane's title to fold it.");
  const std::vector<Finding>& findings = open_->results.findings;
  if (!findings.empty()) add_heading("Findings");
  for (const Finding& finding : findings) {
    if (finding.is_of_job) continue;  // The timeline has only typical steps.
    add_fact(price_text(finding), name_of(finding.kind), [this, &finding] { arrive({.finding = &finding}); });
  }
}

void TimelinePane::search() {
  session_.compute(
      this,
      [open = open_, timeline = timeline_, text = search_->text().toStdString()] {
        return search_spans(*timeline, text);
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

void TimelinePane::go_to_match(std::ptrdiff_t steps) {
  const std::ptrdiff_t count = std::ssize(matches_.spans);
  if (count == 0) return;
  const std::ptrdiff_t place = std::ranges::find(matches_.spans, view_->selected()) - matches_.spans.begin();
  go_to(matches_.spans[place == count && steps > 0 ? 0 : (place + count + steps) % count]);
}

}  // namespace fusescope::ui
