#include "core/report/sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/draw/bar_drawings.h"
#include "core/draw/flame_drawing.h"
#include "core/draw/segment_drawing.h"
#include "core/draw/sweep_plot.h"
#include "core/model/error.h"
#include "core/report/markup.h"
#include "core/report/overview.h"
#include "core/report/sweep_files.h"
#include "core/views/host_tables.h"
#include "core/views/segment_tables.h"
#include "core/views/sweep_tables.h"
#include "embedded/host_mustache.h"
#include "embedded/modes_mustache.h"
#include "embedded/segments_mustache.h"
#include "embedded/sweeps_mustache.h"

namespace fusescope {
namespace {

// Beyond these a page grows too heavy for a browser. The app has no such limits.
constexpr std::size_t kMostGraphs = 100;
constexpr std::size_t kMostSweeps = 60;
constexpr std::size_t kMostModes = 9;
constexpr std::size_t kMostFlames = 40;
constexpr std::size_t kMostSampledRegions = 10;
constexpr double kFlamePixels = 1200;
constexpr double kHalfPagePixels = 620;

// With a switch between the kinds of time.
std::string time_kinds_html(const std::function<std::string(std::string_view kind)>& html_of) {
  List modes;
  for (const auto& [kind, title] : kTimeKinds)
    modes.emplace_back(
        Object{{"title", std::string(title)}, {"first", modes.empty()}, {"html", html_of(kind)}});
  return render(embedded::kModesMustache, {{"modes", modes}});
}

Data cut_note(std::size_t count, std::size_t most, std::string_view items) {
  return count <= most ? Data(false)
                       : Data(fmt::format("These are the first {} of {} {}. The app shows them all.", most,
                                          count, items));
}

Object graph_data(const GraphFigures& graph, const Drawing* drawing) {
  List segments;
  for (const SegmentFigures& figures : graph.segments) {
    const Segment& segment = *figures.segment;
    segments.emplace_back(Object{{"key", segment.id},
                                 {"text", segment_text(figures)},
                                 {"code", optional_data(segment.code ? segment.code : segment.expressions)}});
  }
  return {{"heading", graph_heading(graph)},
          {"figure", drawing != nullptr ? drawing_html(*drawing, graph.graph->name)
                                        : table_html(segments_table({graph}))},
          {"segments", segments}};
}

}  // namespace

std::string steps_html(const Run& run) {
  const Drawing drawing = steps_drawing(step_figures(run), kFlamePixels);
  return drawing.boxes.empty() ? "" : drawing_html(drawing, "steps");
}

std::string ratios_html(const RunResults& results) {
  const std::vector<RatioRow> cold = ratio_rows(results.comparisons, kCold);
  if (cold.empty()) return "";
  const Comparison& first = *cold.front().comparison;
  return time_kinds_html([&](std::string_view kind) {
    const Plot scatter = scatter_plot(results.comparisons, *first.rival, *first.subject, kind);
    return fmt::format(
        R"(<div class="pair"><div class="ratios">{}</div><div>{}</div></div>)",
        drawing_html(ratios_drawing(ratio_rows(results.comparisons, kind), kHalfPagePixels), "ratios"),
        drawing_html(plot_drawing(scatter, kHalfPagePixels), "scatter"));
  });
}

std::string samples_html(const RunResults& results, std::size_t region) {
  if (region >= kMostSampledRegions) return "";
  return time_kinds_html([&](std::string_view kind) {
    return drawing_html(samples_drawing(results.comparisons.at(region), kind, kHalfPagePixels), "samples");
  });
}

std::string segments_html(const Run& run) {
  std::vector<GraphFigures> graphs;
  for (const SegmentGraph* graph : ranked_graphs(run)) {
    if (graphs.size() < kMostGraphs) graphs.push_back(graph_figures(run, *graph));
  }
  if (graphs.empty()) return "";
  std::vector<Drawing> drawings;
  std::optional<std::string> failure;
  try {
    drawings = segment_drawings(graphs);
  } catch (const Error& error) {
    failure = error.what();
  }
  List groups;
  for (auto first = graphs.begin(); first != graphs.end();) {
    const std::optional<std::string> region = first->graph->region;
    const auto last = std::find_if(first + 1, graphs.end(), [&](const GraphFigures& other) {
      return !region || other.graph->region != region;
    });
    const Table edges = edges_table({first, last});
    List sides;
    for (; first != last; ++first)
      sides.emplace_back(graph_data(*first, failure ? nullptr : &drawings.at(first - graphs.begin())));
    groups.emplace_back(Object{{"region", optional_data(region)},
                               {"name", (last - 1)->graph->name},
                               {"open", groups.empty()},
                               {"sides", sides},
                               {"edges", edges.rows.empty() ? Data(false) : Data(table_html(edges))}});
  }
  return render(embedded::kSegmentsMustache, {{"failure", optional_data(failure)},
                                              {"groups", groups},
                                              {"cut", cut_note(run.graphs.size(), kMostGraphs, "graphs")}});
}

std::string sweeps_html(const Run& run) {
  List sweeps;
  for (const Sweep& sweep : run.sweeps) {
    if (sweeps.size() == kMostSweeps) break;
    const SweepCurves curves = curves_of(run, sweep);
    List modes;
    for (const SweepMode& mode : sweep_modes(curves)) {
      if (modes.size() == kMostModes) break;
      const Plot plot = sweep_plot(curves, mode);
      modes.emplace_back(Object{{"title", plot.y.title},
                                {"first", modes.empty()},
                                {"caption", plot.caption},
                                {"figure", drawing_html(plot_drawing(plot), sweep.name)}});
    }
    sweeps.emplace_back(
        Object{{"name", sweep.name},
               {"stem", file_stem(sweep.name)},
               {"csv", sweep_csv(run, sweep)},
               {"modes", modes},
               {"events", curves.events.empty() ? Data(false) : Data(table_html(events_table(curves)))},
               {"points", table_html(points_table(curves))}});
  }
  return sweeps.empty()
             ? ""
             : render(embedded::kSweepsMustache,
                      {{"sweeps", sweeps}, {"cut", cut_note(run.sweeps.size(), kMostSweeps, "sweeps")}});
}

std::string host_html(const Run& run) {
  if (run.host_profiles.empty()) return "";
  List flames;
  std::size_t count = 0;
  for (const HostProfile& profile : run.host_profiles) {
    if (profile.scopes.empty() || ++count > kMostFlames) continue;
    flames.emplace_back(
        Object{{"name", profile.name},
               {"open", flames.empty()},
               {"figure", drawing_html(flame_drawing(host_rows(profile), kFlamePixels), profile.name)}});
  }
  return render(embedded::kHostMustache, {{"totals", table_html(host_totals(run))},
                                          {"flames", flames},
                                          {"cut", cut_note(count, kMostFlames, "flame graphs")}});
}

}  // namespace fusescope
