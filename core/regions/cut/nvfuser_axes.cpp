#include <fmt/core.h>

#include <algorithm>

#include "core/model/error.h"
#include "core/ops/op_traits.h"
#include "core/regions/cut/axis_rules.h"

// A definition does not state the shapes of its results, so each rule works them out.
namespace fusescope {
namespace {

class DefinitionFollower {
 public:
  DefinitionFollower(const std::vector<Axes>& inputs, AxisTrace& trace)
      : next_input_(inputs.begin()), trace_(trace), system_(trace.system) {}

  void follow(Op& op) {
    system_.begin_op("nvFuser's " + std::string(op_name(op.target)));
    note_integer(op);
    const std::optional<Axes> shape = shape_of_result(op);
    for (const Value& result : op.results) {
      if (shape) trace_.shapes[result.name] = *shape;
    }
  }

  // Pads that no cat took keep their widths.
  void close_pads() {
    system_.begin_op("nvFuser's pad");
    for (const auto& [name, padded] : open_pads_) {
      for (std::size_t dim = 0; dim < padded.input.size(); ++dim) {
        if (padded.input[dim] != padded.result[dim]) system_.tie_sum(padded.result[dim], {padded.input[dim]});
      }
    }
  }

 private:
  // The widths that nvFuser pads by for a cat are sums of constants, and sizes may be read off tensors.
  void note_integer(Op& op) {
    const std::string_view name = op_name(op.target);
    const auto known = [&](const Json& value) {
      return value.is_number_integer() || (is_ref(value) && integers_.contains(value["ref"]));
    };
    if (name == "size" && trace_.shape_of(op.args[0]) != nullptr) {
      const Axes& axes = *trace_.shape_of(op.args[0]);
      integers_[op.results.at(0).name] =
          system_.old_length(axes.at(dim_index(AxisTrace::literal(op, 1, "dim"), axes.size())));
    } else if (is_one_of(name, {"add", "cast", "define_scalar"}) && !op.args.empty() &&
               std::ranges::all_of(op.args, known)) {
      std::int64_t sum = 0;
      for (const Json& term : op.args) sum += integer(term);
      integers_[op.results.at(0).name] = sum;
    }
  }

  [[nodiscard]] std::int64_t integer(const Json& value) const {
    if (value.is_number_integer()) return value;
    if (is_ref(value) && integers_.contains(value["ref"])) return integers_.at(value["ref"]);
    throw InputError("the nvFuser definition computes a size at run time");
  }

  Axes axes_from(Json& list) {
    Axes axes;
    for (const Json& length : list) axes.push_back(system_.add(integer(length)));
    trace_.rewrite_as_lengths(list, axes);
    return axes;
  }

  Axes define_input(Op& op) {
    Axes axes = *next_input_++;
    trace_.rewrites.emplace_back([&shape = AxisTrace::literal(op, 0, "shape"), axes, &solved = system_] {
      for (std::size_t dim = 0; dim < axes.size(); ++dim) {
        if (shape.at(dim) > 1) shape[dim] = solved.length(axes[dim]);
      }
    });
    return axes;
  }

  Axes broadcast(const Axes& input, const Json& is_new) {
    Axes axes;
    auto next = input.begin();
    for (const Json& flag : is_new) axes.push_back(flag.get<bool>() ? system_.add(1) : *next++);
    return axes;
  }

  Axes slice(Op& op, const Axes& input) {
    Json& starts = AxisTrace::literal(op, 1, "start_indices");
    Json& ends = AxisTrace::literal(op, 2, "end_indices");
    Axes axes;
    for (std::size_t dim = 0; dim < input.size(); ++dim) {
      const std::int64_t start = integer(starts[dim]);
      const Axis part = axes.emplace_back(
          system_.add(std::min(integer(ends[dim]), system_.old_length(input[dim])) - start));
      system_.tie_slice(input[dim], part);
      trace_.rewrites.emplace_back([&starts, &ends, dim, start, whole = input[dim], part, &solved = system_] {
        starts[dim] = solved.slice_start(whole, part, start);
        ends[dim] = starts[dim].get<std::int64_t>() + solved.length(part);
      });
    }
    return axes;
  }

  // Ties are added once it is known whether the pad is half of a cat.
  Axes pad(Op& op, const Axes& input) {
    const Json& widths = AxisTrace::literal(op, 1, "pad_widths");
    Axes axes = input;
    for (std::size_t pair = 0; 2 * pair < widths.size(); ++pair) {
      const std::int64_t added = integer(widths[2 * pair]) + integer(widths[2 * pair + 1]);
      Axis& axis = axes.at(axes.size() - 1 - pair);
      if (added != 0) axis = system_.add(system_.old_length(axis) + added);
    }
    open_pads_[op.results.at(0).name] = {&op, input, axes};
    return axes;
  }

  // nvFuser prints a cat as pads to the full length, joined by a cat that pads no more.
  Axes cat(Op& op) {
    Axes result = *trace_.shape_of(op.args[0].at(0));
    const std::size_t dim = dim_index(AxisTrace::literal(op, 1, "dim"), result.size());
    Axes parts;
    for (const Json& input : op.args[0]) parts.push_back(open_pads_.at(input["ref"]).input[dim]);
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Pad padded = open_pads_.extract(op.args[0][index]["ref"].get<std::string>()).mapped();
      system_.tie_trailing(padded.result, result);
      trace_.rewrites.emplace_back([&widths = AxisTrace::literal(*padded.op, 1, "pad_widths"),
                                    at = 2 * (result.size() - 1 - dim), parts, index, &solved = system_] {
        std::array<std::int64_t, 2> sides{};
        for (std::size_t other = 0; other < parts.size(); ++other) {
          if (other != index) sides.at(other < index ? 0 : 1) += solved.length(parts[other]);
        }
        widths[at] = sides[0];
        widths[at + 1] = sides[1];
      });
    }
    system_.tie_sum(result[dim], parts);
    return result;
  }

  std::optional<Axes> pointwise(const Op& op) {
    std::optional<Axes> result;
    for (const std::string& name : refs_in(op)) {
      const auto shape = trace_.shapes.find(name);
      if (shape == trace_.shapes.end()) continue;
      Axes other = shape->second;
      if (!result) result = other;
      if (other.size() > result->size()) std::swap(*result, other);
      system_.tie_trailing(*result, other);
      std::transform(other.rbegin(), other.rend(), result->rbegin(), result->rbegin(),
                     [&](Axis given, Axis kept) { return system_.old_length(kept) == 1 ? given : kept; });
    }
    return result;
  }

  std::optional<Axes> shape_of_result(Op& op) {
    const std::string_view name = op_name(op.target);
    if (name == "define_tensor") return define_input(op);
    if (name == "cat") return cat(op);
    if (name == "full") return axes_from(AxisTrace::literal(op, 0, "shape"));
    if (is_one_of(name, {"uniform", "normal"})) return axes_from(AxisTrace::literal(op, 2, "shape"));
    if (name == "iota") {
      Json& length = AxisTrace::literal(op, 0, "length");
      const Axis axis = system_.add(integer(length));
      trace_.rewrites.emplace_back([&length, axis, &solved = system_] { length = solved.length(axis); });
      return Axes{axis};
    }
    const Axes* input = op.args.empty() ? nullptr : trace_.shape_of(op.args[0]);
    if (input == nullptr) return pointwise(op);
    if (is_one_of(name, {"size", "shape", "add_output"})) return std::nullopt;
    if (name == "broadcast") return broadcast(*input, AxisTrace::literal(op, 1, "is_broadcast_dim"));
    if (name == "permute") return permuted(*input, AxisTrace::literal(op, 1, "dims"));
    if (name == "slice") return slice(op, *input);
    if (name == "pad") return pad(op, *input);
    if (is_one_of(name, {"squeeze", "sum", "prod", "max", "min", "var", "var_mean", "welford"})) {
      return without_dims(*input, AxisTrace::literal(op, 1, "dims"));
    }
    if (is_one_of(name, {"expand", "reshape"})) {
      Axes axes = axes_from(AxisTrace::literal(op, 1, name == "expand" ? "shape" : "new_shape"));
      name == "expand" ? system_.tie_trailing(*input, axes) : system_.tie_reshape(*input, axes);
      return axes;
    }
    if (is_one_of(name, {"index_select", "take_along_axis", "gather"})) {
      const Axes& index = *trace_.shape_of(op.args.at(1));
      Axes axes = *input;
      const std::size_t dim = dim_index(AxisTrace::literal(op, 2, "dim"), axes.size());
      axes.at(dim) = index.at(name == "index_select" ? 0 : dim);
      if (name != "index_select") system_.tie_trailing(axes, index);
      return axes;
    }
    const Axes* right = op.args.size() < 2 ? nullptr : trace_.shape_of(op.args[1]);
    if (name == "matmul" && input->size() == 2 && right != nullptr && right->size() == 2) {
      system_.tie(input->back(), right->front());
      return Axes{input->front(), right->back()};
    }
    if (is_one_of(name, {"matmul", "linear", "scatter", "topk", "select", "embedding_fwd", "sdpfa_fwd",
                         "sdpfa_bwd"})) {
      throw InputError(fmt::format("axes cannot be followed through nvFuser's {}", name));
    }
    return pointwise(op);
  }

  struct Pad {
    Op* op = nullptr;
    Axes input;
    Axes result;
  };

  std::vector<Axes>::const_iterator next_input_;
  AxisTrace& trace_;
  AxisSystem& system_;
  std::map<std::string, std::int64_t> integers_;
  std::map<std::string, Pad> open_pads_;
};

}  // namespace

void follow_nvfuser(Program& program, const std::vector<Axes>& inputs, AxisTrace& trace) {
  DefinitionFollower follower(inputs, trace);
  for (Op& op : program.ops) follower.follow(op);
  follower.close_pads();
}

}  // namespace fusescope
