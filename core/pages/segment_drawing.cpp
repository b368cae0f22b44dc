#include "core/pages/segment_drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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

DrawnPoint size_of(const std::vector<std::string>& lines) {
  double width = 0;
  for (const std::string& line : lines) width = std::max(width, text_width(line));
  return {width + 2 * kBoxPadding, kLinePixels * static_cast<double>(lines.size()) + 2 * kBoxPadding};
}

// A graph before its layout. Each node has a box, and each edge the lines of its label.
class Sketch {
 public:
  explicit Sketch(const GraphFigures& figures) : drawing_{graph_heading(figures)} {
    std::map<std::optional<std::string>, std::size_t> nodes;
    for (const SegmentFigures& entry : figures.segments) {
      const Segment& segment = *entry.segment;
      std::vector<std::string> lines{fitted(title_of(segment), kWidestText),
                                     fitted(figures_text(entry), 2 * kWidestText),
                                     fitted(display_text(segment.ops, Unit::kText), kWidestText)};
      std::erase(lines, "");
      nodes[segment.id] = add_node({.color = scheduler_color(segment.scheduler.value_or("")),
                                    .lines = lines,
                                    .tip = segment_text(entry),
                                    .key = segment.id,
                                    .tags = segment.covers});
    }
    std::map<std::string, int> readers;
    for (const EdgeFigures& entry : figures.edges) ++readers[entry.edge->tensor];
    std::map<std::string, std::size_t> inputs;
    for (const EdgeFigures& entry : figures.edges) {
      const Edge& edge = *entry.edge;
      const bool has_producer = nodes.contains(edge.from_segment);
      const bool has_consumer = nodes.contains(edge.to_segment);
      if (has_producer && has_consumer) {
        add_edge(nodes[edge.from_segment], nodes[edge.to_segment], edge_lines(entry));
      } else if (has_consumer) {
        if (!inputs.contains(edge.tensor) || readers[edge.tensor] > kMostReadersOfOneBox)
          inputs[edge.tensor] = add_node({.color = "none", .lines = edge_lines(entry)});
        add_edge(inputs[edge.tensor], nodes[edge.to_segment], {});
      } else if (has_producer) {
        add_edge(nodes[edge.from_segment], add_node({.color = "none", .lines = edge_lines(entry)}), {});
      }
    }
  }

  Drawing finish(const Layout& placed) {
    drawing_.width = placed.size.x;
    drawing_.height = placed.size.y;
    for (std::size_t index = 0; index < placed.nodes.size(); ++index) {
      DrawnBox& box = drawing_.boxes[index];
      box.corner = {placed.nodes[index].centre.x - box.width / 2,
                    placed.nodes[index].centre.y - box.height / 2};
    }
    for (std::size_t index = 0; index < placed.edges.size(); ++index)
      draw_edge(placed.edges[index], labels_[index]);
    return std::move(drawing_);
  }

  Layout layout;

 private:
  std::size_t add_node(DrawnBox box) {
    const DrawnPoint size = layout.nodes.emplace_back(LayoutNode{size_of(box.lines)}).size;
    box.width = size.x;
    box.height = size.y;
    drawing_.boxes.push_back(std::move(box));
    return layout.nodes.size() - 1;
  }

  void add_edge(std::size_t from, std::size_t to, std::vector<std::string> label) {
    layout.edges.push_back({from, to, label.empty() ? DrawnPoint{} : size_of(label)});
    labels_.push_back(std::move(label));
  }

  void draw_edge(const LayoutEdge& edge, const std::vector<std::string>& label) {
    if (edge.spline.empty()) return;
    const double opacity = label.empty() ? 0.45 : 0.9;
    drawing_.paths.push_back({DrawnPath::Kind::kSpline, edge.spline, "", opacity, label.empty() ? 1 : 1.5});
    if (edge.arrow_tip) {
      const DrawnPoint base = edge.spline.back();
      const DrawnPoint side{(edge.arrow_tip->y - base.y) * 0.35, (base.x - edge.arrow_tip->x) * 0.35};
      drawing_.paths.push_back(
          {DrawnPath::Kind::kArea,
           {*edge.arrow_tip, {base.x + side.x, base.y + side.y}, {base.x - side.x, base.y - side.y}},
           "",
           opacity});
    }
    DrawnPoint at{edge.label_centre.x - edge.label_size.x / 2 + kBoxPadding,
                  edge.label_centre.y - edge.label_size.y / 2};
    for (const std::string& line : label) drawing_.texts.push_back({{at.x, at.y += kLinePixels}, line});
  }

  Drawing drawing_;
  std::vector<std::vector<std::string>> labels_;
};

}  // namespace

std::vector<Drawing> segment_drawings(const std::vector<GraphFigures>& graphs) {
  std::vector<Sketch> sketches(graphs.begin(), graphs.end());
  std::vector<Layout> layouts;
  layouts.reserve(sketches.size());
  for (Sketch& sketch : sketches) layouts.push_back(std::move(sketch.layout));
  lay_out(layouts);
  std::vector<Drawing> drawings;
  drawings.reserve(sketches.size());
  for (std::size_t index = 0; index < sketches.size(); ++index)
    drawings.push_back(sketches[index].finish(layouts[index]));
  return drawings;
}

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
