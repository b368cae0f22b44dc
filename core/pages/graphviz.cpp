#include "core/pages/graphviz.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/model/error.h"
#include "core/model/json.h"
#include "core/model/strings.h"
#include "core/system/process.h"

namespace fusescope {
namespace {

constexpr double kPointsPerInch = 72;
constexpr double kGraphMarginPixels = 8;
constexpr std::size_t kLargeGraphNodes = 250;
constexpr std::size_t kLargeGraphCrossedRanks = 600;
constexpr std::chrono::seconds kTimeout(60);

// dot adds a hidden node wherever an edge crosses a rank, and its time grows steeply with their number.
std::size_t crossed_ranks(const Layout& graph) {
  std::vector<std::size_t> ranks(graph.nodes.size());
  // Bounded, since a damaged graph may have a cycle.
  for (std::size_t round = 0, moved = 1; moved > 0 && round < graph.nodes.size(); ++round) {
    moved = 0;
    for (const LayoutEdge& edge : graph.edges) {
      if (ranks[edge.to] > ranks[edge.from]) continue;
      ranks[edge.to] = ranks[edge.from] + 1;
      ++moved;
    }
  }
  // A node sinks until it stands right above the first that it feeds.
  std::vector<std::size_t> lowest(graph.nodes.size(), SIZE_MAX);
  for (const LayoutEdge& edge : graph.edges)
    lowest[edge.from] = std::min(lowest[edge.from], ranks[edge.to] - 1);
  std::size_t crossed = 0;
  for (const LayoutEdge& edge : graph.edges) crossed += ranks[edge.to] - lowest[edge.from];
  return crossed;
}

std::string dot_source(const Layout& graph) {
  const bool is_large =
      graph.nodes.size() > kLargeGraphNodes || crossed_ranks(graph) > kLargeGraphCrossedRanks;
  // The limits trade a few crossings for minutes.
  std::string text =
      fmt::format("digraph {{ nodesep=0.2; ranksep=0.25; {} node [shape=box, fixedsize=true, label=\"\"];\n",
                  is_large ? "nslimit=1; nslimit1=1; mclimit=0.1; splines=line;" : "");
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const DrawnPoint size = graph.nodes[index].size;
    text += fmt::format("n{} [width={:.3f}, height={:.3f}];\n", index, size.x / kPointsPerInch,
                        size.y / kPointsPerInch);
  }
  for (std::size_t index = 0; index < graph.edges.size(); ++index) {
    const LayoutEdge& edge = graph.edges[index];
    text += fmt::format("n{} -> n{} [id={}", edge.from, edge.to, index);
    if (edge.label_size.x > 0) {
      text += fmt::format(
          R"(, label=<<table border="0" fixedsize="true" width="{:.0f}" height="{:.0f}"><tr><td></td></tr></table>>)",
          edge.label_size.x, edge.label_size.y);
    }
    text += "];\n";
  }
  return text + "}\n";
}

void read_positions(const Json& json, Layout& graph) {
  const std::string bounds = json.at("bb");
  const std::vector<std::string_view> corners = split(bounds, ',');
  graph.size = {parse_number(corners.at(2)).value() + 2 * kGraphMarginPixels,
                parse_number(corners.at(3)).value() + 2 * kGraphMarginPixels};
  const auto point_of = [&](std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ',');
    return DrawnPoint{parse_number(parts.at(0)).value() + kGraphMarginPixels,
                      graph.size.y - kGraphMarginPixels - parse_number(parts.at(1)).value()};
  };
  for (const Json& node : json.value("objects", Json::array())) {
    graph.nodes.at(std::stoul(node.at("name").get<std::string>().substr(1))).centre =
        point_of(node.at("pos").get<std::string>());
  }
  for (const Json& placed : json.value("edges", Json::array())) {
    LayoutEdge& edge = graph.edges.at(std::stoul(placed.at("id").get<std::string>()));
    if (placed.contains("lp")) edge.label_centre = point_of(placed["lp"].get<std::string>());
    const std::string points = placed.value("pos", "");
    for (const std::string_view word : split_words(points)) {
      if (word.starts_with("e,")) {
        edge.arrow_tip = point_of(word.substr(2));
      } else {
        edge.spline.push_back(point_of(word));
      }
    }
  }
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

void run_dot(const Descriptor& input, const Descriptor& output) {
  const Descriptor nothing(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::optional<Process> dot;
  try {
    dot.emplace(
        std::vector<std::string>{"dot", "-Tjson0"}, current_environment(),
        std::map<int, int>{
            {STDIN_FILENO, input.get()}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, nothing.get()}});
  } catch (const InputError&) {
    throw Error("Graphs need Graphviz's `dot` on the PATH. Install the package graphviz.");
  }
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!dot->poll()) {
    if (std::chrono::steady_clock::now() > deadline) throw Error("Graphviz did not finish within a minute.");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

void lay_out(std::vector<Layout>& graphs) {
  if (graphs.empty()) return;
  const Descriptor input(memfd_create("graphs", MFD_CLOEXEC));
  const Descriptor output(memfd_create("layouts", MFD_CLOEXEC));
  std::ofstream sources(path_of(input));
  for (const Layout& graph : graphs) sources << dot_source(graph);
  sources.close();
  run_dot(input, output);
  std::ifstream layouts(path_of(output));
  try {
    for (Layout& graph : graphs) {
      Json json;
      layouts >> json;
      read_positions(json, graph);
    }
  } catch (const std::exception&) {
    throw Error("Graphviz gave no layout. Check that `dot -Tjson0` works; it needs Graphviz 2.40 or later.");
  }
}

}  // namespace fusescope
