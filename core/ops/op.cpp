#include "core/ops/op.h"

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

}  // namespace fusescope
