#include "core/ops/traffic.h"

#include <algorithm>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

void append_once(std::vector<std::string>& items, std::string item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

Traffic traffic_of_buffer(const std::vector<const Access*>& accesses) {
  std::vector<TensorLayout> certain;
  std::vector<TensorLayout> possible;
  std::vector<std::string> names;
  std::vector<std::string> layouts;
  std::int64_t partial_bytes = 0;
  std::int64_t one_element_bytes = 0;
  for (const Access* access : accesses) {
    possible.push_back(access->view);
    append_once(names, access->tensor);
    append_once(layouts, access->view.text());
    if (access->at_most_bytes) {
      partial_bytes += *access->at_most_bytes;
      one_element_bytes = access->view.element_bytes;
    } else {
      certain.push_back(access->view);
    }
  }
  const std::int64_t certain_bytes = distinct_bytes(certain);
  const std::int64_t most_bytes =
      partial_bytes == 0 ? certain_bytes : std::min(distinct_bytes(possible), certain_bytes + partial_bytes);
  return {.tensor = joined(names, ", "),
          .access = accesses.front()->write ? "write" : "read",
          .layout = joined(layouts, "; "),
          .bytes = most_bytes,
          .low_bytes = std::min(most_bytes, std::max(certain_bytes, one_element_bytes))};
}

// Position 0 is the tensor that is changed, and the other arguments say where.
bool is_scatter(std::string_view name) {
  return is_one_of(name, {"scatter", "scatter_add", "scatter_reduce", "index_put", "_unsafe_index_put",
                          "index_add", "index_copy", "index_fill"});
}

bool overwrites_first_argument(const Op& op) {
  const std::string_view name = op_name(op.target);
  if (op.mutates.empty() && is_scatter(name)) return false;
  if (name == "index_put") return argument(op, 3, "accumulate") != true;
  return is_one_of(name,
                   {"copy", "fill", "zero", "uniform", "normal", "scatter", "index_copy", "index_fill"}) &&
         !op.kwargs.contains("reduce");
}

bool reads_only_shape(const Op& op, std::size_t position) {
  const std::string_view name = op_name(op.target);
  if (position == 0)
    return name.ends_with("_like") || name.starts_with("new_") || overwrites_first_argument(op);
  return position == 1 &&
         is_one_of(name, {"nll_loss_backward", "nll_loss2d_backward", "avg_pool2d_backward",
                          "_adaptive_avg_pool2d_backward", "max_pool2d_with_indices_backward"});
}

std::int64_t elements_in(const Json& argument, const Layouts& layouts) {
  std::int64_t most = 1;
  for (const std::string& name : refs_in(argument)) most = std::max(most, layouts.at(name).elements());
  return most;
}

// The most elements of argument 0 that the op's indices can reach. Empty if it touches all of them.
std::optional<std::int64_t> indexed_elements(const Op& op, const Layouts& layouts) {
  const std::string_view name = op_name(op.target);
  if (name.starts_with("nll_loss") && is_gather(name)) return elements_in(op.args[1], layouts);
  if (is_gather(name)) return op.results.front().tensor->elements();
  if (!is_scatter(name) || op.mutates.empty()) return std::nullopt;
  if (name.starts_with("scatter")) return elements_in(op.args[2], layouts);

  const Sizes& shape = layouts.at(op.args[0]["ref"]).shape;
  std::int64_t elements = layouts.at(op.args[0]["ref"]).elements();
  const auto index_along = [&](std::size_t dim, const Json& index) {
    elements = elements / std::max<std::int64_t>(shape.at(dim), 1) * elements_in(index, layouts);
  };
  if (op.args[1].is_array()) {
    for (std::size_t dim = 0; dim < op.args[1].size(); ++dim) {
      if (is_ref(op.args[1][dim])) index_along(dim, op.args[1][dim]);
    }
  } else if (!shape.empty()) {
    index_along((op.args[1].get<std::size_t>() + shape.size()) % shape.size(), op.args[2]);
  }
  return elements;
}

}  // namespace

FUSESCOPE_DEFINE_JSON(Access, tensor, write, view, at_most_bytes)

std::vector<Traffic> traffic_of(const std::vector<Access>& accesses) {
  std::map<std::pair<bool, std::int64_t>, std::vector<const Access*>> by_buffer;
  for (const Access& access : accesses) by_buffer[{access.write, access.view.storage}].push_back(&access);
  std::vector<Traffic> traffic;
  traffic.reserve(by_buffer.size());
  for (const auto& [buffer, own] : by_buffer) traffic.push_back(traffic_of_buffer(own));
  return traffic;
}

std::vector<Access> accesses_of(const Op& op, const Layouts& layouts) {
  if (!is_part(op, layouts)) return {};
  std::vector<Access> accesses;
  const auto add = [&](const std::string& name, bool write, bool indexed) {
    Access& access = accesses.emplace_back(Access{.tensor = name, .write = write, .view = layouts.at(name)});
    const auto elements = indexed ? indexed_elements(op, layouts) : std::nullopt;
    if (elements) access.at_most_bytes = *elements * access.view.element_bytes;
  };
  for (std::size_t position = 0; position < op.args.size(); ++position) {
    if (reads_only_shape(op, position)) continue;
    for (const std::string& name : refs_in(op.args[position])) add(name, false, position == 0);
  }
  for (const std::string& name : refs_in(op.kwargs)) add(name, false, false);
  for (const std::string& name : op.mutates) add(name, true, true);
  for (const Value& result : op.results) {
    const bool is_updated_argument =
        result.tensor && std::ranges::any_of(op.mutates, [&](const std::string& name) {
          return layouts.at(name).storage == result.tensor->storage;
        });
    if (result.tensor && !is_updated_argument) add(result.name, true, false);
  }
  return accesses;
}

// These fill their result, then copy their input into part of it.
std::vector<std::vector<Access>> accesses_by_launch(const Op& op, const Layouts& layouts) {
  const std::string_view name = op_name(op.target);
  const auto crops = [](const Json& width) { return width < 0; };
  const bool pads = name == "constant_pad_nd" && std::none_of(op.args[1].begin(), op.args[1].end(), crops);
  if (!pads && !is_one_of(name, {"slice_backward", "select_backward"})) return {};
  const Access read{.tensor = op.args[0]["ref"], .view = layouts.at(op.args[0]["ref"])};
  const Access fill{.tensor = op.results.at(0).name, .write = true, .view = *op.results.at(0).tensor};
  Access part = fill;
  part.view.shape = {read.view.elements()};
  part.view.strides = {1};
  return {{fill}, {read, part}};
}

}  // namespace fusescope
