#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ops/op.h"

// The self-contained form of a region. docs/regions.md describes its JSON.
namespace fusescope {

struct Program {
  std::vector<std::string> arguments;  // Names of the region's inputs, in the order of the call
  std::vector<Op> ops;
  std::vector<Value> outputs;
};

struct RegionDefinition {
  std::string device;
  std::vector<Value> inputs;
  std::optional<Program> aten;
  std::optional<Program> nvfuser;
  Json settings = Json::object();
};

FUSESCOPE_DECLARE_JSON(Program);
FUSESCOPE_DECLARE_JSON(RegionDefinition);

// Throws InputError if the stored text is not a definition.
[[nodiscard]] RegionDefinition definition_of(const Region& region);

// The layouts of the inputs and of the ATen program's results, by name.
[[nodiscard]] Layouts layouts_of(const RegionDefinition& definition);

}  // namespace fusescope
