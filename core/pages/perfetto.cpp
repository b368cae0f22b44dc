#include "core/pages/perfetto.h"

#include <fmt/core.h>

#include "core/model/json.h"
#include "core/timeline/timeline_queries.h"

namespace fusescope {
namespace {

constexpr std::string_view kPerfettoStart = R"({"otherData":{"writer":"fusescope"},"traceEvents":[)";

class PerfettoWriter {
 public:
  explicit PerfettoWriter(const Timeline& timeline) : timeline_(timeline), text_(kPerfettoStart) {}

  std::string write() {
    for (std::size_t process = 0; process < timeline_.processes.size(); ++process) {
      add_metadata("process_name", process, 0, {{"name", timeline_.processes[process]->trace.name}});
    }
    for (std::size_t lane = 0; lane < timeline_.lanes.size(); ++lane) {
      for (std::size_t row = 0; row < timeline_.lanes[lane].rows.size(); ++row) add_row(lane, row);
    }
    if (text_.back() == ',') text_.pop_back();
    return std::move(text_) + "\n]}\n";
  }

 private:
  // The events of one track have to nest, which the kernels of one stream need not.
  [[nodiscard]] std::size_t track_of(std::size_t lane, std::size_t row) const {
    constexpr std::size_t kTracksPerLane = 100;
    return (lane + 1) * kTracksPerLane + (timeline_.lanes[lane].kind == LaneKind::kWork ? row : 0);
  }

  // Event by event, since one document of them all would take many times the memory.
  void add(const Json& event) { text_.append("\n").append(json_text(event)).append(","); }

  void add_metadata(const char* name, std::size_t process, std::size_t track, const Json& arguments) {
    add({{"ph", "M"}, {"name", name}, {"pid", process + 1}, {"tid", track}, {"args", arguments}});
  }

  void add_event(const char* phase, const SpanId& id, Json event) {
    event["ph"] = phase;
    event["pid"] = timeline_.lanes[id.lane].process + 1;
    event["tid"] = track_of(id.lane, id.row);
    event["ts"] = static_cast<double>(timeline_.at(id).from_ns) / 1e3;
    add(event);
  }

  [[nodiscard]] Json arguments_of(const SpanId& id) const {
    const TimelineProcess& process = timeline_.process_of(id);
    const ScopeIndex& index = process.join.index();
    const std::int32_t item = timeline_.at(id).item;
    Json arguments = Json::object();
    const auto add_line = [&](const std::optional<SourceLine>& line) {
      if (line) arguments["source"] = fmt::format("{}:{}", line->file, line->line);
    };
    const LaneKind kind = timeline_.lanes[id.lane].kind;
    if (kind == LaneKind::kIdle) add_line(delay_at(process.join, process.gaps[item].host).source);
    if (kind == LaneKind::kCode) add_line(line_of(index, item));
    if (kind == LaneKind::kOps && !index.label(item).arguments.shapes.empty())
      arguments["shapes"] = index.label(item).arguments.shapes;
    if (kind != LaneKind::kWork) return arguments;
    const Place place = process.join.place_of(process.join.work()[item]);
    if (timeline_.name_of(id).full != timeline_.name_of(id).text)
      arguments["kernel"] = timeline_.name_of(id).full;
    if (place.op != kNoScope) arguments["op"] = index.label(place.op).name;
    if (place.module != kNoScope) arguments["module"] = index.label(place.module).name;
    add_line(line_of(index, place.frame));
    return arguments;
  }

  void add_row(std::size_t lane, std::size_t row) {
    const Lane& own = timeline_.lanes[lane];
    if (row == 0 || own.kind == LaneKind::kWork) {
      add_metadata("thread_name", own.process, track_of(lane, row), {{"name", own.title}});
      add_metadata("thread_sort_index", own.process, track_of(lane, row),
                   {{"sort_index", track_of(lane, row)}});
    }
    for (SpanId id{lane, row, 0}; id.index < own.rows[row].size(); ++id.index) {
      const Span& span = timeline_.at(id);
      const SpanName& name = timeline_.name_of(id);
      add_event("X", id,
                {{"name", name.kind == LaneKind::kIdle ? name.full : name.text},
                 {"dur", static_cast<double>(span.ns()) / 1e3},
                 {"args", arguments_of(id)}});
      if (own.kind != LaneKind::kWork) continue;
      const auto call = span_of(timeline_, own.process, timeline_.process_of(id).join.work()[span.item].call);
      if (!call) continue;
      const Json flow{{"cat", "launch"}, {"name", "launch"}, {"id", ++flows_}, {"bp", "e"}};
      add_event("s", *call, flow);
      add_event("f", id, flow);
    }
  }

  const Timeline& timeline_;
  std::string text_;
  std::int64_t flows_ = 0;
};

}  // namespace

std::string perfetto_json(const Timeline& timeline) { return PerfettoWriter(timeline).write(); }

OutputFile perfetto_file(const std::filesystem::path& path) {
  return {path, [](std::string_view start) { return start.starts_with(kPerfettoStart); }};
}

}  // namespace fusescope
