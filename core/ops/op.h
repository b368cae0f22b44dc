#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/json.h"
#include "core/ops/layout.h"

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

// By the names of the values.
using Layouts = std::map<std::string, TensorLayout>;

FUSESCOPE_DECLARE_JSON(TensorLayout);
FUSESCOPE_DECLARE_JSON(Value);
FUSESCOPE_DECLARE_JSON(Op);

[[nodiscard]] bool is_ref(const Json& argument);
// In order of appearance, at any depth of lists.
[[nodiscard]] std::vector<std::string> refs_in(const Json& argument);
[[nodiscard]] std::vector<std::string> refs_in(const Op& op);

}  // namespace fusescope
