#include "core/region/definition.h"

#include <fmt/core.h>

#include "core/model/error.h"

namespace fusescope {
namespace {

void collect_refs(const Json& argument, std::vector<std::string>& names) {
  if (is_ref(argument)) {
    names.push_back(argument["ref"]);
  } else if (argument.is_structured()) {
    for (const Json& item : argument) collect_refs(item, names);
  }
}

}  // namespace

FUSESCOPE_DEFINE_JSON(TensorLayout, dtype, element_bytes, shape, strides, offset, storage, device_type)
FUSESCOPE_DEFINE_JSON(Value, name, tensor, contents)
FUSESCOPE_DEFINE_JSON(Op, target, args, kwargs, results, returns_many, random, mutates, line)
FUSESCOPE_DEFINE_JSON(Program, arguments, ops, outputs)
FUSESCOPE_DEFINE_JSON(RegionDefinition, device, inputs, aten, nvfuser, settings)

RegionDefinition definition_of(const Region& region) {
  try {
    return Json::parse(region.definition).get<RegionDefinition>();
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("Region {} is damaged ({}). Record it again.", region.id, error.what()));
  }
}

bool is_ref(const Json& argument) { return argument.is_object() && argument.contains("ref"); }

std::vector<std::string> refs_in(const Json& argument) {
  std::vector<std::string> names;
  collect_refs(argument, names);
  return names;
}

std::vector<std::string> refs_in(const Op& op) {
  std::vector<std::string> names = refs_in(op.args);
  collect_refs(op.kwargs, names);
  return names;
}

Layouts layouts_of(const RegionDefinition& definition) {
  Layouts layouts;
  const auto add = [&](const std::vector<Value>& values) {
    for (const Value& value : values) {
      if (value.tensor) layouts[value.name] = *value.tensor;
    }
  };
  add(definition.inputs);
  if (definition.aten) {
    for (const Op& op : definition.aten->ops) add(op.results);
  }
  return layouts;
}

}  // namespace fusescope
