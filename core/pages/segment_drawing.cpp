#include "core/pages/segment_drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/model/strings.h"
#include "core/pages/graphviz.h"
#include "core/views/table.h"

namespace fusescope {
namespace {

constexpr double kWidestText = 30 * kCharacterPixels;
// An input that more segments read is drawn beside each, since its edges would hide the graph.
constexpr int kMostReadersOfOneBox = 8;

std::string_view scheduler_color(std::string_view scheduler) {
  if (contains_any(scheduler, {"expr_eval", "library", "no_op", "no-op"})) return kGrey;
  if (contains_any(scheduler, {"pointwise", "cpp"})) return kPalette[5];
  if (contains_any(scheduler, {"persistent", "normalization"})) return kPalette[0];
  if (contains(scheduler, "reduction")) return kPalette[4];
  if (contains(scheduler, "transpose")) return kPalette[3];
  return contains(scheduler, "resize") ? kPalette[1] : kPalette[6];
}

std::string figures_text(const SegmentFigures& figures) {
  if (!figures.device_us) return "";
  if (figures.kernels.empty()) return "no kernel";
  std::string text = time_text(*figures.device_us);
  if (figures.bandwidth.gb_per_s)
    text += ", " + display_text(*figures.bandwidth.gb_per_s, Unit::kGbPerS) + " GB/s";
  return figures.kernels.size() > 1 ? text + ", " + counted(std::ssize(figures.kernels), "kernel") : text;
}

std::string title_of(const Segment& segment) {
  return segment.id + ": " + segment.scheduler.value_or("unscheduled");
}

std::vector<std::string> edge_lines(const EdgeFigures& figures) {
  const Edge& edge = *figures.edge;
  std::string first = edge.tensor + (edge.bytes ? ", " + display_text(*edge.bytes, Unit::kBytes) : "");
  if (figures.cost_us > 0) first += ", ~" + time_text(*figures.cost_us);
  return {fitted(first, kWidestText), fitted(edge.layout.value_or(""), kWidestText)};
}

// As "nvfuser: 11 segments, 6 kernels, 163.0 us".
std::string graph_heading(const GraphFigures& graph) {
  std::int64_t kernels = 0;
  double device_us = 0;
  for (const SegmentFigures& segment : graph.segments) {
    kernels += std::ssize(segment.kernels);
    device_us += segment.device_us.value_or(0);
  }
  const std::string start = (graph.graph->region ? graph.graph->provider : graph.graph->name) + ": " +
                            counted(std::ssize(graph.segments), "segment");
  return kernels == 0 ? start
                      : fmt::format("{}, {}, {}", start, counted(kernels, "kernel"), time_text(device_us));
}

// Its segments are the rows from `first_row` on.
Drawing graph_drawing(const GraphFigures& figures, std::size_t first_row) {
  Drawing drawing{graph_heading(figures)};
  std::map<std::optional<std::string>, std::size_t> nodes;
  for (const SegmentFigures& entry : figures.segments) {
    const Segment& segment = *entry.segment;
    std::vector<std::string> lines{fitted(title_of(segment), kWidestText),
                                   fitted(figures_text(entry), 2 * kWidestText),
                                   fitted(display_text(segment.ops, Unit::kText), kWidestText)};
    std::erase(lines, "");
    nodes[segment.id] = drawing.boxes.size();
    drawing.boxes.push_back({.color = scheduler_color(segment.scheduler.value_or("")),
                             .lines = lines,
                             .tip = segment_text(entry),
                             .row = first_row++});
  }
  const auto add_tensor = [&](const EdgeFigures& entry) {
    drawing.boxes.push_back({.color = "none", .lines = edge_lines(entry)});
    return drawing.boxes.size() - 1;
  };
  std::map<std::string, int> readers;
  for (const EdgeFigures& entry : figures.edges) ++readers[entry.edge->tensor];
  std::map<std::string, std::size_t> inputs;
  std::vector<Arrow> arrows;
  for (const EdgeFigures& entry : figures.edges) {
    const Edge& edge = *entry.edge;
    const bool has_producer = nodes.contains(edge.from_segment);
    const bool has_consumer = nodes.contains(edge.to_segment);
    if (has_producer && has_consumer) {
      arrows.push_back({nodes[edge.from_segment], nodes[edge.to_segment], edge_lines(entry)});
    } else if (has_consumer) {
      if (!inputs.contains(edge.tensor) || readers[edge.tensor] > kMostReadersOfOneBox)
        inputs[edge.tensor] = add_tensor(entry);
      arrows.push_back({inputs[edge.tensor], nodes[edge.to_segment]});
    } else if (has_producer) {
      arrows.push_back({nodes[edge.from_segment], add_tensor(entry)});
    }
  }
  lay_out(drawing, arrows);
  return drawing;
}

}  // namespace

std::vector<Drawing> segment_drawings(const std::vector<GraphFigures>& graphs) {
  std::vector<Drawing> drawings;
  std::vector<const SegmentFigures*> rows;
  for (const GraphFigures& graph : graphs) {
    drawings.push_back(graph_drawing(graph, rows.size()));
    for (const SegmentFigures& figures : graph.segments) rows.push_back(&figures);
  }
  for (Drawing& drawing : drawings) {
    for (DrawnBox& box : drawing.boxes) {
      for (std::size_t row = 0; box.row && row < rows.size(); ++row) {
        const SegmentFigures& own = *rows[*box.row];
        if (rows[row]->graph != own.graph && rows[row]->segment->shares_ops_with(*own.segment))
          box.lit_by.push_back(row);
      }
    }
  }
  return drawings;
}

std::string segment_text(const SegmentFigures& segment) {
  std::vector<std::string> lines{"Segment " + title_of(*segment.segment), figures_text(segment),
                                 segment.bandwidth.note.value_or("")};
  if (!segment.kernels.empty()) lines.push_back("Kernels: " + display_text(segment.kernels, Unit::kText));
  if (!segment.segment->ops.empty())
    lines.push_back("Ops: " + display_text(segment.segment->ops, Unit::kText));
  for (const SourceLine& line : segment.segment->source) lines.push_back(place_text(line) + "  " + line.text);
  std::erase(lines, "");
  return joined(lines, "\n");
}

}  // namespace fusescope
