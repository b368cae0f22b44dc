#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/json.h"
#include "core/region/layout.h"

// The self-contained form of a region. docs/regions.md describes its JSON.
namespace fusescope {

struct Value {
  std::string name;
  std::optional<TensorLayout> tensor;  // Empty for a scalar, and where the layout is not known
  Json contents;                       // Inputs only: the scalar, or how to fill the tensor
};

// An argument is a JSON literal or list, {"ref": NAME} for a value, or {"expr": PYTHON} for a constant.
struct Op {
  std::string target;  // "aten.mul.Tensor", or "ops.mul" on a FusionDefinition
  Json args = Json::array();
  Json kwargs = Json::object();
  std::vector<Value> results;
  bool returns_many = false;
  bool random = false;
  std::vector<std::string> mutates;
  std::optional<std::size_t> line;  // A position in Region::source
};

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

FUSESCOPE_DECLARE_JSON(TensorLayout);
FUSESCOPE_DECLARE_JSON(Value);
FUSESCOPE_DECLARE_JSON(Op);
FUSESCOPE_DECLARE_JSON(Program);
FUSESCOPE_DECLARE_JSON(RegionDefinition);

// Throws InputError if the stored text is not a definition.
[[nodiscard]] RegionDefinition definition_of(const Region& region);

[[nodiscard]] bool is_ref(const Json& argument);
// In order of appearance, at any depth of lists.
[[nodiscard]] std::vector<std::string> refs_in(const Json& argument);
[[nodiscard]] std::vector<std::string> refs_in(const Op& op);

// The layouts of the inputs and of the ATen program's results, by name.
using Layouts = std::map<std::string, TensorLayout>;
[[nodiscard]] Layouts layouts_of(const RegionDefinition& definition);

}  // namespace fusescope
