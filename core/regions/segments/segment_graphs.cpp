#include "core/regions/segments/segment_graphs.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"
#include "core/regions/segments/op_matching.h"

namespace fusescope {
namespace {

constexpr std::string_view kLibrary = "library";
constexpr std::string_view kKernelStart = "__global__ void ";

std::string shape_text(const TensorLayout& layout) {
  const std::string text = layout.text();
  return text.substr(0, text.find(']') + 1);
}

Edge edge_of(const DumpTensor& tensor, const Symbols& symbols) {
  if (const auto layout = dense_layout(tensor, symbols)) {
    return {.tensor = tensor.name,
            .layout = shape_text(*layout),
            .bytes = layout->elements() * layout->element_bytes};
  }
  const std::string dtype =
      tensor.dtype.substr(std::min(tensor.dtype.find_first_not_of('_'), tensor.dtype.size()));
  return {.tensor = tensor.name,
          .layout = dtype == "scalar" ? dtype : dtype + "[" + joined(tensor.extents, ", ") + "]"};
}

// The lines that most of the ops come from go first.
void cover(Segment& segment, const Region& region, const RegionDefinition& definition,
           const std::set<std::size_t>& ops) {
  std::map<std::size_t, int> ops_by_line;
  for (const std::size_t position : ops) {
    const Op& op = definition.aten->ops.at(position);
    if (!op.results.empty()) segment.covers.push_back(op.results.front().name);
    if (op.line && *op.line < region.source.size()) ++ops_by_line[*op.line];
  }
  std::multimap<int, std::size_t, std::greater<>> lines;
  for (const auto& [line, count] : ops_by_line) lines.emplace(count, line);
  for (const auto& [count, line] : lines) segment.source.push_back(region.source[line]);
}

// By name, which is nvfuser_SCHEDULER_f0_c1_r0_gSEGMENT.
std::map<std::string, std::string> split_kernels(std::string_view code) {
  std::map<std::string, std::string> kernels;
  for (std::size_t start = code.find(kKernelStart); start != std::string_view::npos;) {
    const std::size_t next = code.find(kKernelStart, start + 1);
    const std::string_view kernel = code.substr(start, next - start);
    const std::size_t name = std::min(kernel.find("nvfuser_"), kernel.size());
    kernels.emplace(kernel.substr(name, kernel.find('(', name) - name),
                    kernel.substr(0, kernel.rfind('}') + 1));
    start = next;
  }
  return kernels;
}

SegmentGraph uncut_graph(const Region& region, const std::map<std::string, std::string>& kernels) {
  constexpr std::size_t kPrefixLength = std::string_view("nvfuser_").size();
  const std::string name = kernels.empty() ? "nvfuser_expr_eval_f" : kernels.begin()->first;
  const std::string scheduler = name.substr(0, name.rfind("_f")).erase(0, kPrefixLength);
  SegmentGraph graph{.segments = {{.id = "0", .scheduler = scheduler, .ops = region.ops}}};
  for (const Traffic& entry : region.traffic) {
    Edge& edge = graph.edges.emplace_back(
        Edge{.tensor = entry.tensor,
             .layout = entry.layout.str().substr(0, entry.layout.str().find(" strides")),
             .bytes = entry.bytes});
    (entry.access == "read" ? edge.to_segment : edge.from_segment) = "0";
  }
  return graph;
}

std::string inductor_scheduler(const InductorStep& step) {
  for (const auto& [prefix, scheduler] : {std::pair{"triton_poi", "pointwise"},
                                          {"triton_red", "reduction"},
                                          {"triton_per", "persistent_reduction"},
                                          {"triton_spl", "split_scan"},
                                          {"triton_tem", "template"},
                                          {"triton_for", "foreach"},
                                          {"cpp_", "cpp"}}) {
    if (step.name.starts_with(prefix)) return scheduler;
  }
  return std::string(step.code ? "triton" : kLibrary);
}

// Several views of one buffer make one edge.
std::map<std::string, Edge> edges_by_tensor(const std::vector<Access>& accesses, bool written) {
  std::map<std::string, std::vector<Access>> by_tensor;
  for (const Access& access : accesses) {
    if (access.write == written) by_tensor[access.tensor].push_back(access);
  }
  std::map<std::string, Edge> edges;
  for (const auto& [tensor, own] : by_tensor) {
    edges[tensor] = {
        .tensor = tensor, .layout = shape_text(own.front().view), .bytes = total_bytes(traffic_of(own))};
  }
  return edges;
}

bool only_relabels(const Segment& segment) {
  return std::ranges::all_of(segment.ops, [](const std::string& op) {
    return is_one_of(op, {"slice", "reshape", "view", "Set", "Set.Permute", "SegmenterSet", "squeeze",
                          "broadcast", "expand"});
  });
}

// `calls` were launched after the segment before `first` and before the one at `last`.
void join_between(const std::vector<Kernel*>& calls, const SegmentGraph& graph, std::size_t first,
                  std::size_t last) {
  std::vector<std::string> callers;
  std::vector<std::string> relabellers;
  for (std::size_t index = first; index < last; ++index) {
    const Segment& segment = graph.segments[index];
    if (segment.scheduler == kLibrary || segment.scheduler == "expr_eval")
      (only_relabels(segment) ? relabellers : callers).push_back(segment.id);
  }
  std::vector<std::string> call_names;
  for (Kernel* kernel : calls) {
    // nvFuser zeroes the semaphores of the kernel that comes next.
    if (kernel->segment->starts_with("aten.zeros") && last < graph.segments.size() &&
        graph.provider == kNvfuser) {
      kernel->segment = graph.segments[last].id;
    } else if (call_names.empty() || call_names.back() != kernel->segment) {
      call_names.push_back(*kernel->segment);
    }
  }
  if (callers.empty()) callers = relabellers;
  if (callers.empty() && last < graph.segments.size()) callers = {graph.segments[last].id};
  if (callers.size() != 1 && callers.size() != call_names.size()) return;
  for (Kernel* kernel : calls) {
    const auto call = std::ranges::find(call_names, kernel->segment);
    if (call != call_names.end())
      kernel->segment = callers[callers.size() == 1 ? 0 : call - call_names.begin()];
  }
}

}  // namespace

std::vector<TensorLayout> nvfuser_arguments(const RegionDefinition& definition) {
  const Layouts layouts = layouts_of(definition);
  std::vector<TensorLayout> arguments;
  for (const std::string& name : definition.nvfuser->arguments) {
    if (layouts.contains(name)) arguments.push_back(layouts.at(name));
  }
  return arguments;
}

SegmentGraph graph_of_dump(const NvfuserDump& dump, const std::vector<TensorLayout>& arguments) {
  const Symbols symbols = bind_symbols(dump.inputs, arguments);
  SegmentGraph graph{.provider = std::string(kNvfuser)};
  std::set<std::string> passed;
  for (const DumpEdge& printed : dump.edges) {
    Edge& edge = graph.edges.emplace_back(edge_of(printed.value, symbols));
    edge.from_segment = dump.segments[printed.from].id;
    edge.to_segment = dump.segments[printed.to].id;
    passed.insert(edge.tensor);
  }
  for (const DumpSegment& printed : dump.segments) {
    Segment& segment = graph.segments.emplace_back(Segment{.id = printed.id, .expressions = printed.text});
    if (!printed.scheduler.empty()) segment.scheduler = printed.scheduler;
    for (const DumpExpression& expression : printed.expressions) {
      if (!expression.results.empty()) segment.ops.push_back(expression.op);
    }
    for (const DumpTensor& input : printed.inputs) {
      if (!passed.contains(input.name))
        graph.edges.emplace_back(edge_of(input, symbols)).to_segment = printed.id;
    }
    for (const DumpTensor& output : printed.outputs) {
      const bool leaves = !passed.contains(output.name) ||
                          std::ranges::count(dump.outputs, output.name, &DumpTensor::name) > 0;
      if (leaves) graph.edges.emplace_back(edge_of(output, symbols)).from_segment = printed.id;
    }
  }
  return graph;
}

SegmentGraph nvfuser_graph(const Region& region, const NvfuserDump& dump, std::string_view code) {
  const RegionDefinition definition = definition_of(region);
  const auto kernels = split_kernels(code);
  const bool is_cut = !dump.segments.empty();
  SegmentGraph graph =
      is_cut ? graph_of_dump(dump, nvfuser_arguments(definition)) : uncut_graph(region, kernels);
  std::vector<std::set<std::size_t>> covered = match_ops(dump, definition);
  covered.resize(graph.segments.size());
  for (std::size_t op = 0; !is_cut && definition.aten && op < definition.aten->ops.size(); ++op)
    covered.front().insert(op);
  for (std::size_t index = 0; index < graph.segments.size(); ++index) {
    Segment& segment = graph.segments[index];
    cover(segment, region, definition, covered[index]);
    if (!definition.aten) segment.source = region.source;
    for (const auto& [name, text] : kernels) {
      if (!name.ends_with("_g" + segment.id)) continue;
      segment.code = text;
      segment.language = "cuda";
    }
  }
  return graph;
}

SegmentGraph inductor_graph(const Region& region, const std::vector<InductorStep>& steps,
                            const std::vector<std::string>& outputs) {
  const RegionDefinition definition = definition_of(region);
  const Layouts layouts = layouts_of(definition);
  SegmentGraph graph;
  std::multimap<std::string, Edge> written;  // By the name that readers use
  for (const InductorStep& step : steps) {
    Segment& segment = graph.segments.emplace_back(
        Segment{.id = step.segment, .scheduler = inductor_scheduler(step), .code = step.code});
    if (step.code) segment.language = segment.scheduler == "cpp" ? "cpp" : "python";
    const std::set<std::size_t> ops(step.ops.begin(), step.ops.end());
    cover(segment, region, definition, ops);
    for (const std::size_t position : ops) {
      const Op& op = definition.aten->ops[position];
      if (is_part(op, layouts)) segment.ops.emplace_back(op_name(op.target));
    }
    // As torch.ops.aten.sort.stable or extern_kernels.addmm
    if (!step.code)
      segment.ops = {std::string(
          op_name(std::string_view(step.name).substr(step.name.starts_with("torch.ops.") ? 10 : 0)))};

    for (auto& [tensor, edge] : edges_by_tensor(step.accesses, false)) {
      edge.to_segment = step.segment;
      const auto [first, last] = written.equal_range(tensor);
      if (first == last) graph.edges.push_back(edge);
      for (auto source = first; source != last; ++source) {
        graph.edges.emplace_back(std::next(first) == last ? edge : source->second).from_segment =
            source->second.from_segment;
        graph.edges.back().to_segment = step.segment;
      }
    }
    for (auto& [tensor, edge] : edges_by_tensor(step.accesses, true)) {
      edge.from_segment = step.segment;
      const std::string whole = step.wholes.contains(tensor) ? step.wholes.at(tensor) : tensor;
      written.erase(tensor);
      written.emplace(tensor, edge);
      if (whole != tensor) written.emplace(whole, edge);
      const bool leaves = std::ranges::count(outputs, tensor) + std::ranges::count(outputs, whole) > 0;
      if (leaves || std::ranges::count(definition.aten->arguments, tensor) > 0) graph.edges.push_back(edge);
    }
  }
  return graph;
}

// Both providers launch their segments in the order in which they list them.
void join_library_calls(const SegmentGraph& graph, std::vector<Kernel>& kernels) {
  std::vector<Kernel*> calls;
  std::size_t first = 0;
  for (Kernel& kernel : kernels) {
    if (!kernel.segment) continue;
    const auto own = std::ranges::find(graph.segments, *kernel.segment, &Segment::id);
    if (own == graph.segments.end()) {
      calls.push_back(&kernel);
      continue;
    }
    const auto position = static_cast<std::size_t>(own - graph.segments.begin());
    if (position + 1 < first) return;
    join_between(calls, graph, first, position);
    calls.clear();
    first = position + 1;
  }
  join_between(calls, graph, first, graph.segments.size());
}

}  // namespace fusescope
