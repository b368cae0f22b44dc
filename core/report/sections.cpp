#include "core/report/sections.h"

#include <algorithm>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/pages/flame_drawing.h"
#include "core/pages/segment_drawing.h"
#include "core/pages/sweep_plot.h"
#include "core/report/markup.h"
#include "core/report/sweep_files.h"
#include "core/views/host_tables.h"
#include "core/views/segment_tables.h"
#include "core/views/sweep_tables.h"
#include "embedded/host_mustache.h"
#include "embedded/partition_mustache.h"
#include "embedded/segments_mustache.h"
#include "embedded/sweep_mustache.h"

// Segments, sweeps and host time.
namespace fusescope {
namespace {

constexpr std::size_t kMostModes = 9;
constexpr std::size_t kMostPartitions = 50;   // Each takes a run of Graphviz.
constexpr std::size_t kMostDrawnEdges = 600;  // Beyond that it takes seconds, and a table reads better.
constexpr double kFlamePixels = 1200;

// The graphs of one region, or one imported graph.
using Partition = std::vector<const SegmentGraph*>;

std::vector<Partition> ranked_partitions(const Run& run) {
  std::vector<Partition> all;
  for (const SegmentGraph* graph : ranked_graphs(run)) {
    const bool joins = !all.empty() && graph->region && all.back().front()->region == graph->region;
    (joins ? all.back() : all.emplace_back()).push_back(graph);
  }
  return all;
}

Object side_data(const ReportPage& page, const GraphFigures& graph, const Drawing* drawing, bool has_code) {
  List segments;
  for (const SegmentFigures& figures : graph.segments) {
    if (drawing == nullptr) break;
    const Segment& segment = *figures.segment;
    const std::optional<std::string> code = segment.code ? segment.code : segment.expressions;
    segments.emplace_back(Object{
        {"key", segment.id},
        {"text", segment_text(figures)},
        {"code", !code ? Data(false)
                       : Data(has_code ? listing_text(*code) : "Left out: its code. The app shows it.")}});
  }
  return {{"heading", graph_heading(graph)},
          {"figure", drawing != nullptr ? drawing_html(*drawing, graph.graph->name)
                                        : table_html(page, segments_table({graph})).html},
          {"segments", segments}};
}

// What does not fit loses first its code, and then its drawings.
std::string partition_html(const ReportPage& page, const Partition& partition, bool is_open,
                           std::size_t most_bytes, std::optional<std::string>& failure) {
  std::vector<GraphFigures> graphs;
  std::size_t size = 0;
  for (const SegmentGraph* graph : partition) {
    graphs.push_back(graph_figures(page.run, *graph));
    size = std::max({size, graph->edges.size(), graph->segments.size()});
  }
  std::vector<Drawing> drawings;
  try {
    if (!failure && size <= kMostDrawnEdges) drawings = segment_drawings(graphs);
  } catch (const Error& error) {
    failure = error.what();
  }
  const std::optional<std::string>& region = partition.front()->region;
  const Table edges = edges_table(graphs);
  const auto html_with = [&](bool is_drawn, bool has_code) {
    List sides;
    for (std::size_t index = 0; index < graphs.size(); ++index)
      sides.emplace_back(side_data(page, graphs[index], is_drawn ? &drawings[index] : nullptr, has_code));
    return render(embedded::kPartitionMustache,
                  {{"region", optional_data(region)},
                   {"has_article", region && page.articles.contains(*region)},
                   {"name", region ? page.results.heading_of(*region) : partition.front()->name},
                   {"open", is_open},
                   {"too_large", !is_drawn && !failure},
                   {"sides", sides},
                   {"edges", edges.rows.empty() ? "" : table_html(page, edges).html}});
  };
  for (const bool has_code : {true, false}) {
    if (drawings.empty()) break;
    if (std::string html = html_with(true, has_code); html.size() <= most_bytes) return html;
  }
  return html_with(false, false);
}

std::string sweep_html(const ReportPage& page, const Sweep& sweep) {
  const SweepCurves curves = curves_of(page.run, sweep);
  List modes;
  for (const SweepMode& mode : sweep_modes(curves)) {
    if (modes.size() == kMostModes) break;
    const Plot plot = sweep_plot(curves, mode);
    modes.emplace_back(Object{{"title", plot.y.title},
                              {"first", modes.empty()},
                              {"caption", plot.caption},
                              {"figure", drawing_html(plot_drawing(plot), sweep.name)}});
  }
  const TableOptions options{.most_bytes = room::kTableBytes, .view = "sweeps"};
  return render(embedded::kSweepMustache,
                {{"name", sweep.name},
                 {"stem", file_stem(sweep.name)},
                 {"csv", sweep_csv(page.run, sweep)},
                 {"modes", modes},
                 {"events", curves.events.empty() ? "" : table_html(page, events_table(curves)).html},
                 {"points", table_html(page, points_table(curves), options).html}});
}

}  // namespace

std::string segments_html(const ReportPage& page, std::size_t most_bytes) {
  const std::vector<Partition> partitions = ranked_partitions(page.run);
  if (partitions.empty()) return "";
  std::optional<std::string> failure;
  std::size_t left_bytes = most_bytes;
  const ItemsHtml shown =
      first_items(std::min(partitions.size(), kMostPartitions), most_bytes, [&](std::size_t index) {
        std::string html = partition_html(page, partitions[index], index == 0, left_bytes, failure);
        left_bytes -= std::min(left_bytes, html.size());
        return html;
      });
  return render(
      embedded::kSegmentsMustache,
      {{"failure", failure ? Data(sentence_html(*failure)) : Data(false)},
       {"partitions", shown.html},
       {"left_out", left_out_html(shown.count, partitions.size(), "regions' graphs, the last ones")}});
}

std::string sweeps_html(const ReportPage& page, std::size_t most_bytes) {
  const std::vector<Sweep>& sweeps = page.run.sweeps;
  const ItemsHtml shown = first_items(sweeps.size(), most_bytes,
                                      [&](std::size_t index) { return sweep_html(page, sweeps[index]); });
  return shown.html + left_out_html(shown.count, sweeps.size(), "sweeps, the last ones");
}

std::string host_html(const ReportPage& page, std::size_t most_bytes) {
  if (page.run.host_profiles.empty()) return "";
  const std::string totals =
      table_html(page, with_region_names(host_totals(page.run), page.run),
                 {.most_bytes = std::min(room::kTableBytes, most_bytes), .view = "host"})
          .html;
  std::vector<const HostProfile*> traced;
  for (const HostProfile& profile : page.run.host_profiles) {
    if (!profile.scopes.empty()) traced.push_back(&profile);
  }
  const ItemsHtml flames =
      first_items(traced.size(), most_bytes - std::min(most_bytes, totals.size()), [&](std::size_t index) {
        const HostProfile& profile = *traced[index];
        return render(
            "<details{{#open}} open{{/open}}><summary>{{name}}</summary>{{{figure}}}</details>\n",
            {{"name", profile.region ? page.results.heading_of(*profile.region) + ": " + profile.provider +
                                           ", " + profile.mode.value_or("")
                                     : profile.name},
             {"open", index == 0},
             {"figure", drawing_html(flame_drawing(host_rows(profile), kFlamePixels), profile.name)}});
      });
  return render(embedded::kHostMustache,
                {{"totals", totals},
                 {"flames", flames.html},
                 {"left_out", left_out_html(flames.count, traced.size(), "flame graphs, the last ones")}});
}

}  // namespace fusescope
