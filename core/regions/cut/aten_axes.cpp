#include <algorithm>

#include "core/ops/op_traits.h"
#include "core/regions/cut/axis_rules.h"

// The shape of each result is on record, so a rule only has to say which axes are the same.
namespace fusescope {
namespace {

Sizes old_lengths(const AxisSystem& system, const Axes& axes) {
  Sizes sizes;
  for (const Axis axis : axes) sizes.push_back(system.old_length(axis));
  return sizes;
}

void tie_except(AxisSystem& system, const Axes& left, const Axes& right, std::size_t dim) {
  system.tie_trailing(without_dims(left, dim), without_dims(right, dim));
}

// `first` is the position of the arguments dim, start, end and step.
void follow_slice(Op& op, std::size_t first, const Axes& whole, const Axes& part, AxisTrace& trace) {
  const Json& given_dim = argument(op, first, "dim");
  const std::size_t dim = given_dim.is_null() ? 0 : dim_index(given_dim, whole.size());
  tie_except(trace.system, whole, part, dim);
  trace.system.tie_slice(whole[dim], part[dim]);
  const Json& given_start = argument(op, first + 1, "start");
  const auto start = static_cast<std::int64_t>(
      given_start.is_null() ? 0 : dim_index(given_start, trace.system.old_length(whole[dim])));
  const Json& given_step = argument(op, first + 3, "step");
  const std::int64_t step = given_step.is_null() ? 1 : given_step.get<std::int64_t>();
  trace.rewrites.emplace_back(
      [&op, first, dim, start, step, from = whole[dim], to = part[dim], &solved = trace.system] {
        const std::int64_t new_start = step == 1 ? solved.slice_start(from, to, start) : start;
        const std::int64_t new_end = std::min(new_start + solved.length(to) * step, solved.length(from));
        op.args.erase(op.args.begin() + static_cast<std::ptrdiff_t>(std::min(first, op.args.size())),
                      op.args.end());
        op.args.insert(op.args.end(), {dim, new_start, new_end, step});
        op.kwargs = Json::object();
      });
}

void follow_split(Op& op, const Axes& input, AxisTrace& trace) {
  const Json& given_dim = argument(op, 2, "dim");
  const std::size_t dim = given_dim.is_null() ? 0 : dim_index(given_dim, input.size());
  Axes parts;
  for (const Value& result : op.results) {
    tie_except(trace.system, input, trace.shapes.at(result.name), dim);
    parts.push_back(trace.shapes.at(result.name)[dim]);
    trace.system.tie_slice(input[dim], parts.back());
  }
  trace.system.tie_sum(input[dim], parts);
  op.target = "aten.split_with_sizes.default";
  trace.rewrite_as_lengths(op.args[1], parts);
}

void follow_cat(const Op& op, const Axes& result, AxisTrace& trace) {
  const Json& given_dim = argument(op, 1, "dim");
  const std::size_t dim = given_dim.is_null() ? 0 : dim_index(given_dim, result.size());
  Axes parts;
  for (const Json& input : op.args[0]) {
    if (trace.shape_of(input)->size() != result.size()) continue;  // cat accepts empty vectors.
    tie_except(trace.system, *trace.shape_of(input), result, dim);
    parts.push_back(trace.shape_of(input)->at(dim));
  }
  trace.system.tie_sum(result[dim], parts);
}

// Ops that move or cut one tensor. Returns whether the op is one of them.
bool follow_movement(Op& op, const Axes& input, const Axes& result, AxisTrace& trace) {
  AxisSystem& system = trace.system;
  const std::string_view name = op_name(op.target);
  if (is_one_of(name, {"view", "reshape", "_unsafe_view"}) && op.args[1].is_array()) {
    system.tie_reshape(input, result);
    trace.rewrite_as_lengths(op.args[1], result);
  } else if (is_one_of(name, {"squeeze", "unsqueeze"})) {
    system.tie_reshape(input, result);
  } else if (name == "expand") {
    system.tie_trailing(input, result);
    trace.rewrite_as_lengths(op.args[1], result);
  } else if (name == "permute") {
    system.tie_trailing(permuted(input, op.args[1]), result);
  } else if (is_one_of(name, {"t", "transpose"}) && input.size() >= 2) {
    Axes swapped = input;
    std::swap(swapped[name == "t" ? 0 : dim_index(op.args[1], input.size())],
              swapped[name == "t" ? 1 : dim_index(op.args[2], input.size())]);
    system.tie_trailing(swapped, result);
  } else if (name == "slice") {
    follow_slice(op, 1, input, result, trace);
  } else if (name == "slice_backward") {
    follow_slice(op, 2, result, input, trace);
    trace.rewrites.emplace_back([&op, result, &system] { op.args[1] = system.lengths(result); });
  } else if (name == "slice_scatter") {
    system.tie_trailing(input, result);
    follow_slice(op, 2, result, *trace.shape_of(op.args[1]), trace);
  } else if (name == "select") {
    system.tie_trailing(without_dims(input, op.args[1]), result);
  } else if (is_one_of(name, {"split", "split_with_sizes"})) {
    follow_split(op, input, trace);
  } else if (name == "constant_pad_nd") {
    for (std::size_t dim = 0; dim < input.size(); ++dim) system.tie_sum(result[dim], {input[dim]});
  } else {
    return false;
  }
  return true;
}

bool follow_reduction(const Op& op, const Axes& input, AxisTrace& trace) {
  if (!is_one_of(op_name(op.target), {"sum", "mean", "amax", "amin", "prod", "var", "var_mean", "std", "any",
                                      "all", "max", "min", "argmax", "argmin", "logsumexp"}) ||
      is_ref(argument(op, 1, "dim"))) {
    return false;
  }
  for (const Value& value : op.results) {
    const Axes& result = trace.shapes.at(value.name);
    trace.system.tie_trailing(
        result.size() == input.size() ? input : without_dims(input, argument(op, 1, "dim")), result);
  }
  return true;
}

void follow_arange(Op& op, Axis result, AxisTrace& trace) {
  trace.rewrites.emplace_back([&op, result, &solved = trace.system] {
    const std::int64_t added = solved.length(result) - solved.old_length(result);
    Json& end = op.args[op.args.size() == 1 ? 0 : 1];
    const Json step = op.args.size() > 2 ? op.args[2] : Json(1);
    end = end.is_number_integer() && step.is_number_integer()
              ? Json(end.get<std::int64_t>() + added * step.get<std::int64_t>())
              : Json(end.get<double>() + static_cast<double>(added) * step.get<double>());
  });
}

bool broadcasts_to(const Sizes& from, const Sizes& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](auto a, auto b) { return a == b || a == 1; });
}

// Broadcasting covers pointwise ops, softmax and the norms. What does not broadcast is matched by length.
void follow_other(Op& op, AxisTrace& trace) {
  AxisSystem& system = trace.system;
  std::vector<Axes> tensors;
  for (const Value& result : op.results) {
    if (result.tensor) tensors.push_back(trace.shapes.at(result.name));
  }
  for (const std::string& name : refs_in(op)) tensors.push_back(trace.shapes.at(name));
  if (tensors.empty()) return;
  const Axes widest = std::ranges::max(tensors, {}, &Axes::size);
  for (const Axes& tensor : tensors) {
    const Sizes sizes = old_lengths(system, tensor);
    if (broadcasts_to(sizes, old_lengths(system, widest)) ||
        broadcasts_to(old_lengths(system, widest), sizes)) {
      system.tie_trailing(tensor, widest);
      continue;
    }
    for (const Axis axis : tensor) {
      for (const Axis other : widest) system.tie(axis, other);
    }
  }
  const std::string_view name = op_name(op.target);
  if (name.starts_with("native_layer_norm") || name.starts_with("_fused_rms_norm")) {
    Json& normalized = op.args[name.ends_with("backward") ? 2 : 1];
    trace.rewrite_as_lengths(normalized, Axes(widest.end() - std::ssize(normalized), widest.end()));
  } else if (name.starts_with("new_") || name == "select_backward") {
    trace.rewrite_as_lengths(op.args[1], tensors.front());
  } else if (is_one_of(name, {"full", "zeros", "ones", "empty", "rand", "randn"})) {
    trace.rewrite_as_lengths(op.args[0], tensors.front());
  }
}

void follow_op(Op& op, AxisTrace& trace) {
  trace.system.begin_op(op.target);
  for (const Value& result : op.results) {
    if (result.tensor) trace.shapes[result.name] = trace.system.add(result.tensor->shape);
  }
  if (op.results.empty() || !op.results.front().tensor) return follow_other(op, trace);
  const Axes& result = trace.shapes.at(op.results.front().name);
  const std::string_view name = op_name(op.target);
  if (name == "cat") return follow_cat(op, result, trace);
  if (name == "mm") {
    const Axes& left = *trace.shape_of(op.args.at(0));
    const Axes& right = *trace.shape_of(op.args.at(1));
    trace.system.tie(left.back(), right.front());
    return trace.system.tie_trailing({left.front(), right.back()}, result);
  }
  if (name == "arange") return follow_arange(op, result.at(0), trace);
  if (name == "empty_strided") {
    // Thunder's way to make a tensor contiguous. Resized, it can only be contiguous in the usual order.
    op.target = "aten.empty.memory_format";
    op.args.erase(1);
  }
  const Axes* input = op.args.empty() ? nullptr : trace.shape_of(op.args[0]);
  if (input != nullptr && (follow_movement(op, *input, result, trace) || follow_reduction(op, *input, trace)))
    return;
  follow_other(op, trace);
}

}  // namespace

void follow_aten(Program& program, AxisTrace& trace) {
  for (Op& op : program.ops) follow_op(op, trace);
}

}  // namespace fusescope
