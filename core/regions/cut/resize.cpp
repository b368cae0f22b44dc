#include "core/regions/cut/resize.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/model/error.h"
#include "core/regions/cut/axis_rules.h"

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
  if (input.contents.contains("repeats") || input.contents.contains("pooling")) {
    throw InputError(fmt::format(
        "input {} holds integers, such as indices, whose range is known only at this size", input.name));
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

void resize_in_place(RegionDefinition& definition, const Dimension& dimension, std::int64_t new_size) {
  const std::int64_t size = dimension.length;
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
  if (const auto named = aten.shapes.find(dimension.input); named != aten.shapes.end()) {
    const auto lengths = system.lengths(named->second);
    if (std::ranges::count(lengths, size) > 1) seeds = {named->second.at(dimension.axis)};
  }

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
  // Only for an estimate of the memory needed: a worker traces the program again.
  for (Op& op : definition.aten->ops) {
    for (Value& result : op.results) {
      if (result.tensor) result.tensor->shape = system.lengths(aten.shapes.at(result.name));
    }
  }
  for (std::size_t index = 0; definition.nvfuser && index < definition.nvfuser->outputs.size(); ++index) {
    TensorLayout& output = *definition.nvfuser->outputs[index].tensor;
    const Sizes shape = system.lengths(aten.shapes.at(definition.aten->outputs.at(index).name));
    output.strides = resized_strides(output, shape);
    output.shape = shape;
  }
}

std::optional<std::string> obstacle_to(RegionDefinition definition, const Dimension& dimension) {
  try {
    resize_in_place(definition, dimension, 2 * dimension.length);
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace

RegionDefinition resize_definition(RegionDefinition definition, std::int64_t size, std::int64_t new_size) {
  return resize_definition(std::move(definition), Dimension{.length = size}, new_size);
}

std::vector<Dimension> dimensions_of(const RegionDefinition& definition) {
  std::vector<const Value*> inputs;
  for (const Value& input : definition.inputs) {
    if (input.tensor) inputs.push_back(&input);
  }
  // An expanded axis holds no data, so it does not make an input large.
  std::ranges::stable_sort(inputs, std::greater{}, [](const Value* input) {
    return std::pair(distinct_bytes({*input->tensor}) / input->tensor->element_bytes,
                     input->tensor->shape.size());
  });
  std::vector<Dimension> dimensions;
  for (const Value* input : inputs) {
    const TensorLayout& layout = *input->tensor;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      const std::int64_t length = layout.shape[axis];
      const bool is_new = length > 1 && std::ranges::count(dimensions, length, &Dimension::length) == 0;
      if (input != inputs.front() && !is_new) continue;
      Dimension dimension{
          input->name, axis, length,
          fmt::format("axis {} of {}[{}]", axis, layout.dtype, fmt::join(layout.shape, ", "))};
      dimension.obstacle = obstacle_to(definition, dimension);
      dimensions.push_back(std::move(dimension));
    }
  }
  return dimensions;
}

const Dimension& choose_dimension(const std::vector<Dimension>& dimensions, std::int64_t number) {
  const auto chosen = number >= 0 && number < std::ssize(dimensions)
                          ? dimensions.begin() + number
                          : std::ranges::find(dimensions, number, &Dimension::length);
  if (chosen == dimensions.end()) {
    throw InputError(
        fmt::format("The region has no dimension {}. It has:\n{}", number, dimensions_text(dimensions)));
  }
  if (chosen->obstacle) {
    throw InputError(fmt::format("Dimension {} cannot vary. The region has:\n{}", chosen - dimensions.begin(),
                                 dimensions_text(dimensions)));
  }
  return *chosen;
}

std::string dimensions_text(const std::vector<Dimension>& dimensions) {
  std::vector<std::string> lines;
  lines.reserve(dimensions.size());
  for (const Dimension& dimension : dimensions) {
    lines.push_back(fmt::format("  --dim {}  length {}, {}: {}", lines.size(), dimension.length,
                                dimension.text,
                                dimension.obstacle ? "fixed, because " + *dimension.obstacle : "can vary"));
  }
  return lines.empty() ? "  no tensor input" : fmt::format("{}", fmt::join(lines, "\n"));
}

RegionDefinition resize_definition(RegionDefinition definition, const Dimension& dimension,
                                   std::int64_t new_size) {
  try {
    resize_in_place(definition, dimension, new_size);
  } catch (const InputError& error) {
    throw InputError(fmt::format("The region cannot be resized from {} to {}: {}.", dimension.length,
                                 new_size, error.what()));
  }
  return definition;
}

}  // namespace fusescope
