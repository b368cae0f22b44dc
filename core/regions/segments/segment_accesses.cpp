#include "core/regions/segments/segment_accesses.h"

#include <algorithm>
#include <regex>
#include <set>

#include "core/ops/op_traits.h"

// The dump has no strides. A tensor is taken as dense, and a slice as a view of its dense parent: that
// moves addresses about, but keeps their number and their overlaps.
namespace fusescope {
namespace {

bool is_relabelling(const DumpExpression& expression) {
  return is_one_of(expression.op, {"reshape", "view", "Set", "Set.Permute", "SegmenterSet", "squeeze",
                                   "broadcast", "expand"});
}

bool reads_part_of(const DumpExpression& expression, std::size_t operand) {
  return operand == 0 &&
         is_one_of(expression.op, {"slice", "select", "index_select", "indexSelect", "take_along_axis",
                                   "takeAlongAxis", "torch_gather", "torchGather", "gather"});
}

// The tensors of which every element goes into some output.
std::set<std::string> wholly_needed(const DumpSegment& segment) {
  std::set<std::string> needed;
  for (const DumpTensor& output : segment.outputs) needed.insert(output.name);
  for (auto expression = segment.expressions.rbegin(); expression != segment.expressions.rend();
       ++expression) {
    if (std::ranges::none_of(expression->results,
                             [&](const DumpTensor& result) { return needed.contains(result.name); }))
      continue;
    for (std::size_t operand = 0; operand < expression->operands.size(); ++operand) {
      if (!reads_part_of(*expression, operand)) needed.insert(expression->operands[operand].name);
    }
  }
  return needed;
}

class SegmentModel {
 public:
  SegmentModel(const NvfuserDump& dump, const std::vector<TensorLayout>& arguments)
      : symbols_(bind_symbols(dump.inputs, arguments)) {
    for (std::size_t index = 0; index < std::min(dump.inputs.size(), arguments.size()); ++index) {
      views_[dump.inputs[index].name] = arguments[index];
      next_storage_ = std::max(next_storage_, arguments[index].storage + 1);
    }
  }

  // A segment that PyTorch evaluates turns these ops into views.
  void follow_views(const DumpSegment& segment) {
    for (const DumpExpression& expression : segment.expressions) {
      if (expression.results.size() != 1 || expression.operands.empty()) continue;
      const auto view = expression.op == "slice"     ? slice_of(expression)
                        : is_relabelling(expression) ? view_of(expression.operands.front())
                                                     : std::nullopt;
      if (view) views_[expression.results.front().name] = *view;
    }
  }

  std::vector<Access> accesses_of(const DumpSegment& segment) {
    const std::set<std::string> needed = wholly_needed(segment);
    std::vector<Access> accesses;
    for (const DumpTensor& input : segment.inputs) {
      const auto view = view_of(input);
      if (!view) return {};
      const Access whole{.tensor = input.name, .view = *view};
      if (needed.contains(input.name)) {
        accesses.push_back(whole);
      } else {
        add_partial_reads(segment, needed, whole, accesses);
      }
    }
    for (const DumpTensor& output : segment.outputs) {
      const auto view = view_of(output);
      if (!view) return {};
      accesses.push_back({.tensor = output.name, .write = true, .view = *view});
    }
    return accesses;
  }

 private:
  void add_partial_reads(const DumpSegment& segment, const std::set<std::string>& needed, const Access& whole,
                         std::vector<Access>& accesses) {
    for (const DumpExpression& user : segment.expressions) {
      if (std::ranges::count(user.operands, whole.tensor, &DumpTensor::name) == 0 || user.results.empty())
        continue;
      Access& access = accesses.emplace_back(whole);
      const auto slice = user.op == "slice" ? slice_of(user) : std::nullopt;
      if (slice) access.view = *slice;
      if (slice && needed.contains(user.results.front().name)) continue;
      const auto gathered = reads_part_of(user, 0) ? dense(user.results.front()) : std::nullopt;
      access.at_most_bytes = distinct_bytes({gathered.value_or(access.view)});
    }
  }

  [[nodiscard]] std::optional<TensorLayout> dense(const DumpTensor& tensor) const {
    return dense_layout(tensor, symbols_);
  }

  std::optional<TensorLayout> view_of(const DumpTensor& tensor) {
    if (views_.contains(tensor.name)) return views_[tensor.name];
    auto layout = dense(tensor);
    if (!layout) return std::nullopt;
    layout->storage = next_storage_++;
    return views_[tensor.name] = *layout;
  }

  std::optional<TensorLayout> slice_of(const DumpExpression& slice) {
    static const std::regex kRange(R"(\{(\d+), (\d+), 1\})");
    const auto parent = view_of(slice.operands.front());
    auto view = dense(slice.operands.front());
    if (!parent || !view) return std::nullopt;
    view->storage = parent->storage;
    view->offset = parent->offset;
    if (parent->shape == view->shape) {
      view = parent;
    } else if (!is_dense(*parent)) {
      view->storage = next_storage_++;
    }
    std::size_t dim = 0;
    for (std::sregex_iterator range(slice.text.begin(), slice.text.end(), kRange), end; range != end;
         ++range, ++dim) {
      if (dim >= view->shape.size()) return std::nullopt;
      const std::int64_t start = view->shape[dim] == 1 ? 0 : std::stoll((*range)[1]);
      view->offset += start * view->strides[dim];
      view->shape[dim] = std::min<std::int64_t>(std::stoll((*range)[2]), view->shape[dim]) - start;
    }
    return dim == view->shape.size() ? view : std::nullopt;
  }

  static bool is_dense(const TensorLayout& layout) {
    std::int64_t span = 1;
    for (std::size_t dim = 0; dim < layout.shape.size(); ++dim)
      span += (layout.shape[dim] - 1) * layout.strides[dim];
    return span * layout.element_bytes == distinct_bytes({layout});
  }

  Symbols symbols_;
  std::map<std::string, TensorLayout> views_;
  std::int64_t next_storage_ = 0;
};

}  // namespace

std::map<std::string, std::vector<Access>> segment_accesses(const NvfuserDump& dump,
                                                            const std::vector<TensorLayout>& arguments) {
  SegmentModel model(dump, arguments);
  std::map<std::string, std::vector<Access>> accesses;
  for (const DumpSegment& segment : dump.segments) {
    // A no_op segment has a kernel only if it makes a tensor out of nothing.
    if (segment.scheduler == "expr_eval" || segment.scheduler == "no_op") model.follow_views(segment);
    if (segment.scheduler != "expr_eval") accesses[segment.id] = model.accesses_of(segment);
  }
  return accesses;
}

}  // namespace fusescope
