#include "core/regions/cut/region_traffic.h"

#include <algorithm>
#include <set>

#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

// A definition has no layouts for its intermediates, so an input that is only cut or indexed gets a range.
std::vector<Access> nvfuser_reads(const RegionDefinition& definition) {
  const Layouts layouts = layouts_of(definition);
  std::vector<Access> accesses;
  auto argument_name = definition.nvfuser->arguments.begin();
  for (const Op& input : definition.nvfuser->ops) {
    if (input.target != "define_tensor" || argument_name == definition.nvfuser->arguments.end()) continue;
    argument_name = std::find_if(argument_name, definition.nvfuser->arguments.end(),
                                 [&](const std::string& name) { return layouts.contains(name); });
    const std::string& name = *argument_name++;
    for (const Op& user : definition.nvfuser->ops) {
      const std::vector<std::string> refs = refs_in(user);
      const auto use = std::ranges::find(refs, input.results.at(0).name);
      if (use == refs.end()) continue;
      Access access{.tensor = name, .write = user.target == "add_output", .view = layouts.at(name)};
      if (access.write && use == refs.begin()) continue;
      const std::string_view used_by = op_name(user.target);
      if (use == refs.begin() && (is_gather(used_by) || is_one_of(used_by, {"slice", "select"}))) {
        access.at_most_bytes = distinct_bytes({access.view});
      }
      accesses.push_back(std::move(access));
    }
  }
  return accesses;
}

}  // namespace

std::vector<Access> accesses_of(const RegionDefinition& definition) {
  std::set<std::int64_t> input_storages;
  for (const Value& input : definition.inputs) {
    if (input.tensor) input_storages.insert(input.tensor->storage);
  }
  std::vector<Access> accesses;
  if (definition.aten) {
    const Layouts layouts = layouts_of(definition);
    for (const Op& op : definition.aten->ops) {
      for (Access& access : accesses_of(op, layouts)) {
        if (input_storages.contains(access.view.storage)) accesses.push_back(std::move(access));
      }
    }
  } else {
    accesses = nvfuser_reads(definition);
  }
  // nvFuser may leave an output expanded where ATen writes it out. Only the smaller form must be written.
  std::optional<std::vector<Access>> least_writes;
  for (const auto* program : {&definition.aten, &definition.nvfuser}) {
    if (!*program || (*program)->outputs.empty()) continue;
    std::vector<Access> writes;
    for (const Value& output : (*program)->outputs) {
      if (output.tensor && !input_storages.contains(output.tensor->storage)) {
        writes.push_back({.tensor = output.name, .write = true, .view = *output.tensor});
      }
    }
    if (!least_writes || total_bytes(traffic_of(writes)) < total_bytes(traffic_of(*least_writes)))
      least_writes = writes;
  }
  if (least_writes) std::ranges::move(*least_writes, std::back_inserter(accesses));
  // A scalar on the host reaches a GPU kernel as a launch argument.
  std::erase_if(accesses, [&](const Access& access) {
    return !definition.device.starts_with(access.view.device_type);
  });
  return accesses;
}

}  // namespace fusescope
