#include "core/regions/cut/canonical.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

// Moving a view by a multiple of this changes neither vector loads nor cache lines.
constexpr std::int64_t kAlignmentBytes = 256;

using Names = std::map<std::string, std::string>;

void drop_free_outputs(RegionDefinition& definition) {
  std::set<std::int64_t> free_storages;
  for (const Value& input : definition.inputs) {
    if (input.tensor) free_storages.insert(input.tensor->storage);
  }
  const auto is_updated = [&](const Value& result) {
    return std::ranges::any_of(definition.aten->ops,
                               [&](const Op& op) { return std::ranges::count(op.mutates, result.name) > 0; });
  };
  for (const Op& op : definition.aten->ops) {
    if (is_allocation(op) && !is_updated(op.results.at(0)))
      free_storages.insert(op.results.at(0).tensor->storage);
  }
  std::erase_if(definition.aten->outputs, [&](const Value& output) {
    return !output.tensor || free_storages.contains(output.tensor->storage);
  });
}

void rename_refs(Json& argument, const Names& names) {
  if (is_ref(argument)) {
    argument["ref"] = names.at(argument["ref"]);
  } else if (argument.is_structured()) {
    for (Json& item : argument) rename_refs(item, names);
  }
}

// Inputs that the ATen program reads come first, in the order that it reads them.
void order_inputs(RegionDefinition& definition) {
  std::map<std::string, std::size_t> first_use;
  for (const Op& op : definition.aten->ops) {
    for (const std::string& name : refs_in(op)) first_use.try_emplace(name, first_use.size());
  }
  std::ranges::stable_sort(definition.inputs, {}, [&](const Value& input) {
    return first_use.contains(input.name) ? first_use[input.name] : first_use.size();
  });
  definition.aten->arguments.clear();
  for (const Value& input : definition.inputs) {
    if (input.tensor) definition.aten->arguments.push_back(input.name);
  }
}

void rename_values(RegionDefinition& definition) {
  Names names;
  for (Value& input : definition.inputs) input.name = names[input.name] = fmt::format("x{}", names.size());
  for (auto* program : {&definition.aten, &definition.nvfuser}) {
    if (!*program) continue;
    for (std::string& name : (*program)->arguments) name = names.at(name);
  }
  if (!definition.aten) return;
  std::size_t results = 0;
  for (Op& op : definition.aten->ops) {
    rename_refs(op.args, names);
    rename_refs(op.kwargs, names);
    for (std::string& name : op.mutates) name = names.at(name);
    for (Value& result : op.results) result.name = names[result.name] = fmt::format("t{}", results++);
  }
  for (Value& output : definition.aten->outputs) output.name = names.at(output.name);
}

std::vector<TensorLayout*> all_layouts(RegionDefinition& definition) {
  std::vector<TensorLayout*> layouts;
  const auto add = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      if (value.tensor) layouts.push_back(&*value.tensor);
    }
  };
  add(definition.inputs);
  for (auto* program : {&definition.aten, &definition.nvfuser}) {
    if (!*program) continue;
    for (Op& op : (*program)->ops) add(op.results);
    add((*program)->outputs);
  }
  return layouts;
}

// Also cuts off the unused start of each buffer, which may be a whole model's flat parameters.
void renumber_storages(RegionDefinition& definition) {
  const std::vector<TensorLayout*> layouts = all_layouts(definition);
  std::map<std::int64_t, std::int64_t> numbers;
  std::map<std::int64_t, std::int64_t> start_bytes;
  for (TensorLayout* layout : layouts) {
    layout->storage = numbers.try_emplace(layout->storage, numbers.size()).first->second;
    const std::int64_t offset_bytes = layout->offset * layout->element_bytes;
    std::int64_t& start = start_bytes.try_emplace(layout->storage, offset_bytes).first->second;
    start = std::min(start, offset_bytes);
  }
  for (TensorLayout* layout : layouts) {
    layout->offset -=
        start_bytes[layout->storage] / kAlignmentBytes * kAlignmentBytes / layout->element_bytes;
  }
}

}  // namespace

void prune(RegionDefinition& definition) {
  if (!definition.aten) return;
  if (!definition.nvfuser) drop_free_outputs(definition);
  std::set<std::string> needed;
  for (const Value& output : definition.aten->outputs) needed.insert(output.name);
  std::vector<Op> kept;
  for (auto op = definition.aten->ops.rbegin(); op != definition.aten->ops.rend(); ++op) {
    const auto is_needed = [&](const Value& result) { return needed.contains(result.name); };
    if (op->mutates.empty() && std::ranges::none_of(op->results, is_needed)) continue;
    for (std::string& name : refs_in(*op)) needed.insert(std::move(name));
    kept.push_back(std::move(*op));
  }
  definition.aten->ops.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  if (definition.nvfuser)
    needed.insert(definition.nvfuser->arguments.begin(), definition.nvfuser->arguments.end());
  std::erase_if(definition.inputs, [&](const Value& input) { return !needed.contains(input.name); });
}

void canonicalize(RegionDefinition& definition) {
  if (definition.aten) order_inputs(definition);
  rename_values(definition);
  renumber_storages(definition);
}

}  // namespace fusescope
