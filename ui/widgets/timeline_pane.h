#pragma once

#include <QTextBrowser>

#include "core/report/markup.h"
#include "ui/models/session.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/timeline_view.h"

namespace fusescope::ui {

// A timeline with its search, and the details of what is selected in it.
class TimelinePane : public QWidget {
 public:
  TimelinePane(Session& session, QWidget* legend);

  // `open` is what the lanes point into.
  void show_lanes(const page::Lanes& lanes, const std::shared_ptr<const OpenRun>& open);

 private:
  QList<QAction*> add_actions();
  void arrive(const page::Destination& destination);
  void arrive_if_wanted();
  void go_to(const SpanId& id);
  void choose(std::optional<SpanId> id, const char* remark = "");
  void add_heading(std::string_view text) { facts_ += markup("<h4>{}</h4>", text); }
  // With `follow`, the text is a link.
  void add_fact(const std::string& topic, std::string_view text, std::function<void()> follow = {});
  std::vector<SpanId> describe(const SpanId& id);
  void introduce();
  void search();
  void go_to_match(std::ptrdiff_t steps);

  Session& session_;
  TimelineView* view_ = new TimelineView("timeline");
  QTextBrowser* details_ = new QTextBrowser;
  QLineEdit* search_ = make_search("timeline search");
  QLabel* found_ = make_label("timeline matches");
  QLabel* stretch_ = make_label("timeline stretch");
  QLabel* caveat_ = make_banner("timeline caveat", kCaveatColor);
  std::shared_ptr<const OpenRun> open_;
  std::shared_ptr<const Timeline> timeline_;
  const Finding* finding_ = nullptr;  // The one that led here
  Markup facts_;
  std::vector<std::function<void()>> links_;  // Of the facts
  SpanMatches matches_;
  std::uint64_t latest_search_ = 0;
};

}  // namespace fusescope::ui
