#include "core/region/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/model/error.h"
#include "core/region/axis_rules.h"

namespace fusescope {
namespace {

// Keeps the order of the axes in memory, and the gaps that slicing left between them.
Sizes resized_strides(const TensorLayout& layout, const Sizes& shape) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t dim) { return std::pair(layout.strides[dim], layout.shape[dim]); });
  Sizes strides = layout.strides;
  std::int64_t old_span = 1;
  std::int64_t new_span = 1;
  for (const std::size_t dim : order) {
    const std::int64_t stride = layout.strides[dim];
    if (stride == 0) continue;
    if (stride < old_span && old_span != new_span && shape[dim] > 1)
      throw InputError("an input overlaps itself");
    strides[dim] = stride % old_span == 0 ? stride / old_span * new_span
                                          : std::max<std::int64_t>(stride + new_span - old_span, 1);
    if (shape[dim] == 1) continue;
    old_span = stride * layout.shape[dim];
    new_span = strides[dim] * shape[dim];
  }
  return strides;
}

void resize_input(Value& input, const Sizes& shape) {
  TensorLayout& layout = *input.tensor;
  if (shape == layout.shape) return;
  if (layout.dtype == "bool") {
    input.contents.erase("data");
  } else if (input.contents.contains("data")) {
    throw InputError(fmt::format(
        "input {} holds real integers, such as indices, which exist only at this size", input.name));
  }
  const Sizes strides = resized_strides(layout, shape);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (strides[dim] != layout.strides[dim] && shape[dim] > 1 && layout.offset >= layout.strides[dim]) {
      throw InputError(
          fmt::format("input {} starts part of the way along that axis of a shared buffer", input.name));
    }
  }
  layout.strides = strides;
  layout.shape = shape;
}

void resize_in_place(RegionDefinition& definition, std::int64_t size, std::int64_t new_size) {
  if (size < 2 || new_size < 2)
    throw InputError("an axis of length 1 broadcasts, which makes it another region");
  AxisSystem system;
  AxisTrace aten{system};
  Axes seeds;
  for (const Value& input : definition.inputs) {
    if (!input.tensor) continue;
    for (const Axis axis : aten.shapes[input.name] = system.add(input.tensor->shape)) {
      if (system.old_length(axis) == size) seeds.push_back(axis);
    }
  }
  if (seeds.empty()) throw InputError("no input has an axis of that length");

  AxisTrace nvfuser{system};
  if (definition.nvfuser) {
    std::vector<Axes> inputs;
    for (const std::string& name : definition.nvfuser->arguments) {
      if (aten.shapes.contains(name)) inputs.push_back(aten.shapes[name]);
    }
    follow_nvfuser(*definition.nvfuser, inputs, nvfuser);
  }
  if (!definition.aten) throw InputError("it has no ATen program to check the result against");
  follow_aten(*definition.aten, aten);

  system.solve(seeds, new_size);
  for (const AxisTrace* trace : {&aten, &nvfuser}) {
    for (const auto& rewrite : trace->rewrites) rewrite();
  }
  for (Value& input : definition.inputs) {
    if (input.tensor) resize_input(input, system.lengths(aten.shapes[input.name]));
  }
  for (std::size_t index = 0; definition.nvfuser && index < definition.nvfuser->outputs.size(); ++index) {
    TensorLayout& output = *definition.nvfuser->outputs[index].tensor;
    const Sizes shape = system.lengths(aten.shapes.at(definition.aten->outputs.at(index).name));
    output.strides = resized_strides(output, shape);
    output.shape = shape;
  }
}

}  // namespace

RegionDefinition resize_definition(RegionDefinition definition, std::int64_t size, std::int64_t new_size) {
  try {
    resize_in_place(definition, size, new_size);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("The region cannot be resized from {} to {}: {}.", size, new_size, error.what()));
  }
  return definition;
}

}  // namespace fusescope
