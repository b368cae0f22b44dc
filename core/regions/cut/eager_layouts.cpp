#include "core/regions/cut/eager_layouts.h"

#include <algorithm>
#include <set>

#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

bool is_expanded(const TensorLayout& tensor) {
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] == 0) return true;
  }
  return false;
}

// Expanded axes are passed over.
bool is_row_major(const TensorLayout& tensor) {
  std::int64_t elements = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    if (tensor.shape[axis] == 1 || tensor.strides[axis] == 0) continue;
    if (tensor.strides[axis] != elements) return false;
    elements *= tensor.shape[axis];
  }
  return true;
}

struct Buffer {
  std::int64_t elements = 0;
  bool is_whole = true;     // nvFuser keeps an axis expanded if it is so in all operands.
  std::string input_dtype;  // If it is only a cast or a copy of an input, for which nvFuser may give a view
};

}  // namespace

bool has_eager_layouts(const RegionDefinition& definition) {
  if (!definition.aten) return false;
  const Layouts layouts = layouts_of(definition);
  std::map<std::int64_t, Buffer> buffers;
  std::set<std::int64_t> given;
  for (const Value& input : definition.inputs) {
    if (!input.tensor) continue;
    if (is_expanded(*input.tensor) || !is_row_major(*input.tensor)) return false;
    buffers[input.tensor->storage] = {input.tensor->elements(), true, input.tensor->dtype};
    given.insert(input.tensor->storage);
  }
  for (const Op& op : definition.aten->ops) {
    if (is_view(op, layouts)) continue;
    std::vector<TensorLayout> operands;
    for (const std::string& name : refs_in(op)) {
      if (layouts.contains(name)) operands.push_back(layouts.at(name));
    }
    if (!std::ranges::all_of(operands, is_row_major)) return false;
    const bool copies = !operands.empty() && is_one_of(op_name(op.target), {"_to_copy", "clone", "copy"});
    const std::string input_dtype = copies ? buffers[operands.back().storage].input_dtype : "";
    for (const Value& result : op.results) {
      if (!result.tensor) continue;
      if (given.contains(result.tensor->storage)) return false;
      const bool is_whole = operands.empty() || std::ranges::any_of(operands, [&](const TensorLayout& own) {
                              return buffers[own.storage].is_whole && !is_expanded(own) &&
                                     own.elements() >= result.tensor->elements();
                            });
      buffers[result.tensor->storage] = {result.tensor->elements(), is_whole, input_dtype};
    }
  }
  return std::ranges::all_of(definition.aten->outputs, [&](const Value& output) {
    if (!output.tensor || is_expanded(*output.tensor)) return false;
    const Buffer& buffer = buffers[output.tensor->storage];
    return buffer.is_whole && buffer.input_dtype != output.tensor->dtype &&
           buffer.elements == output.tensor->elements();
  });
}

}  // namespace fusescope
