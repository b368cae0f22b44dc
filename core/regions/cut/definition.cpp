#include "core/regions/cut/definition.h"

#include <fmt/core.h>

#include "core/model/error.h"

namespace fusescope {

FUSESCOPE_DEFINE_JSON(Program, arguments, ops, outputs)
FUSESCOPE_DEFINE_JSON(RegionDefinition, device, inputs, aten, nvfuser, settings)

RegionDefinition definition_of(const Region& region) {
  try {
    return Json::parse(region.definition).get<RegionDefinition>();
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("Region {} is damaged ({}). Record it again.", region.id, error.what()));
  }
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
