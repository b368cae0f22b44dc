#include "core/report/timeline_json.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <span>

#include "core/model/json.h"
#include "core/model/strings.h"
#include "core/pages/colors.h"
#include "core/views/evidence.h"
#include "core/views/plain_text.h"

namespace fusescope {
namespace {

constexpr std::size_t kLeastSpanBytes = 40;
constexpr std::size_t kSpansPerMergedBar = 8;  // The room that bars get beside the spans
constexpr std::size_t kMostTimelineLanes = 200;

// A finding's span, and two steps along its links, as from a gap to a kernel and on to that one's line.
std::set<SpanId> linked_spans(const Timeline& timeline, const TimelineLinks& links) {
  std::set<SpanId> spans(links.evidence.begin(), links.evidence.end());
  for (int round = 0; round < 2; ++round) {
    for (const SpanId& id : std::vector(spans.begin(), spans.end())) {
      for (const SpanFact& fact : details_of(timeline, id).facts) {
        if (fact.link) spans.insert(*fact.link);
      }
    }
  }
  spans.insert(links.work.begin(), links.work.end());
  return spans;
}

// Longest first, and by turns from the devices and from the hosts, whose many long frames would crowd them
// out.
std::vector<SpanId> spans_by_merit(const Timeline& timeline) {
  std::array<std::vector<std::pair<std::int64_t, SpanId>>, 2> sides;
  for (std::size_t lane = 0; lane < std::min(timeline.lanes.size(), kMostTimelineLanes); ++lane) {
    const Lane& own = timeline.lanes[lane];
    for (std::size_t row = 0; row < own.rows.size(); ++row) {
      for (std::size_t index = 0; index < own.rows[row].size(); ++index)
        sides.at(own.kind > LaneKind::kWork ? 1 : 0)
            .push_back({-own.rows[row][index].ns(), {lane, row, index}});
    }
  }
  for (auto& side : sides) std::ranges::sort(side);
  std::vector<SpanId> spans;
  for (std::size_t place = 0; place < std::max(sides[0].size(), sides[1].size()); ++place) {
    for (const auto& side : sides) {
      if (place < side.size()) spans.push_back(side[place].second);
    }
  }
  return spans;
}

// Numbers equal values alike.
struct JsonPool {
  std::map<Json, std::size_t> numbers;
  Json values = Json::array();

  std::size_t number_of(const Json& value) {
    const auto [entry, is_new] = numbers.try_emplace(value, numbers.size());
    if (is_new) values.push_back(value);
    return entry->second;
  }
};

// Spans are numbered in the order in which they are written. timeline.js describes the fields.
class TimelineWriter {
 public:
  TimelineWriter(const Timeline& timeline, const std::set<SpanId>& kept)
      : timeline_(timeline), kept_(kept.begin(), kept.end()) {
    std::size_t device_rows = 0;
    for (const Lane& lane : timeline.lanes) device_rows += lane.device.empty() ? 0 : lane.rows.size();
    const std::size_t bars_per_row = kept.size() / kSpansPerMergedBar / std::max<std::size_t>(1, device_rows);
    longest_bar_ns_ = timeline.length_ns / static_cast<std::int64_t>(bars_per_row + 1);
  }

  std::string write(const TimelineLinks& links) {
    Json lanes = Json::array();
    for (std::size_t lane = 0; lane < timeline_.lanes.size(); ++lane) {
      const auto first = std::ranges::lower_bound(kept_, SpanId{lane});
      const bool has_spans = first != kept_.end() && first->lane == lane;
      const bool has_bars = !timeline_.lanes[lane].device.empty() && lane < kMostTimelineLanes;
      if (has_spans || has_bars) lanes.push_back(lane_json(lane));
    }
    const std::string text = json_text({{"length", timeline_.length_ns},
                                        {"lanes", lanes},
                                        {"evidence", numbers_of(links.evidence)},
                                        {"work", numbers_of(links.work)},
                                        {"names", names_.values},
                                        {"facts", facts_.values},
                                        {"texts", texts_.values}});
    return boost::replace_all_copy(text, "<", "\\u003c");
  }

 private:
  // -1 if it is left out.
  [[nodiscard]] std::ptrdiff_t number_of(const std::optional<SpanId>& id) const {
    const auto found = id ? std::ranges::lower_bound(kept_, *id) : kept_.end();
    return found != kept_.end() && *found == *id ? found - kept_.begin() : -1;
  }

  [[nodiscard]] Json numbers_of(const std::vector<SpanId>& ids) const {
    std::vector<std::ptrdiff_t> numbers(ids.size());
    std::ranges::transform(ids, numbers.begin(), [&](const SpanId& id) { return number_of(id); });
    return numbers;
  }

  std::size_t text_number(std::string_view text) {
    constexpr std::size_t kLongestTextBytes = 300;
    return texts_.number_of(printable(shortened(text, kLongestTextBytes)));
  }

  Json span_json(const SpanId& id, std::int64_t since_ns) {
    const Span& span = timeline_.at(id);
    const SpanName& name = timeline_.name_of(id);
    Json json{span.from_ns - since_ns, span.ns(),
              names_.number_of({text_number(name.text), text_number(span_color(name))})};
    for (const SpanFact& fact : details_of(timeline_, id).facts)
      json.push_back(
          facts_.number_of({text_number(fact.topic), text_number(fact.text), number_of(fact.link)}));
    return json;
  }

  // The spans from `first` to before `end`, in the colour of the longest.
  Json bar_json(const SpanRow& row, std::size_t first, std::size_t end) {
    const std::span merged = std::span(row).subspan(first, end - first);
    const std::int64_t length_ns = merged.back().to_ns - merged.front().from_ns;
    const std::int64_t covered_ns = merged.back().covered_ns + merged.back().ns() - merged.front().covered_ns;
    const SpanName& name = timeline_.names[std::ranges::max_element(merged, {}, &Span::ns)->name];
    return {merged.front().from_ns, length_ns, text_number(span_color(name)), merged.size(), covered_ns};
  }

  Json row_json(std::size_t lane, std::size_t number) {
    const SpanRow& row = timeline_.lanes[lane].rows[number];
    const auto is_kept = [&](std::size_t index) { return number_of(SpanId{lane, number, index}) >= 0; };
    Json spans = Json::array();
    Json bars = Json::array();
    std::int64_t since_ns = 0;
    for (std::size_t index = 0; index < row.size();) {
      const std::size_t first = index++;
      if (is_kept(first)) {
        spans.push_back(span_json({lane, number, first}, since_ns));
        since_ns = row[first].from_ns;
      } else if (!timeline_.lanes[lane].device.empty()) {
        while (index < row.size() && !is_kept(index) &&
               row[index].to_ns - row[first].from_ns <= longest_bar_ns_)
          ++index;
        bars.push_back(bar_json(row, first, index));
      }
    }
    return {{"spans", spans}, {"bars", bars}};
  }

  Json lane_json(std::size_t lane) {
    const Lane& own = timeline_.lanes[lane];
    Json rows = Json::array();
    for (std::size_t number = 0; number < own.rows.size(); ++number) {
      if (Json row = row_json(lane, number); !row["spans"].empty() || !row["bars"].empty())
        rows.push_back(std::move(row));
    }
    const std::string& process = timeline_.processes[own.process]->title;
    return {{"title", text_number(process.empty() ? own.title : own.title + ", " + process)},
            {"idle", own.kind == LaneKind::kIdle},
            {"rows", rows}};
  }

  const Timeline& timeline_;
  std::vector<SpanId> kept_;
  std::int64_t longest_bar_ns_ = 0;
  JsonPool texts_;
  JsonPool names_;
  JsonPool facts_;
};

}  // namespace

TimelineJson timeline_json(const Timeline& timeline, const TimelineLinks& links, std::size_t most_bytes) {
  const std::set<SpanId> linked = linked_spans(timeline, links);
  const std::vector<SpanId> ranked = spans_by_merit(timeline);
  TimelineJson json;
  for (const Lane& lane : timeline.lanes) {
    for (const SpanRow& row : lane.rows) json.all_spans += row.size();
  }
  // What a span costs shows only once it is written, since spans share their texts.
  for (std::size_t count = std::min(ranked.size(), most_bytes / kLeastSpanBytes);;) {
    std::set<SpanId> kept = linked;
    kept.insert(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(count));
    json.spans = kept.size();
    json.text = TimelineWriter(timeline, kept).write(links);
    if (json.text.size() <= most_bytes || count == 0) return json;
    count = count * most_bytes / json.text.size() * 9 / 10;
  }
}

}  // namespace fusescope
