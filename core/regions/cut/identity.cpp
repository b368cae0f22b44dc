#include "core/regions/cut/identity.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <set>

namespace fusescope {
namespace {

// Seeds the hash. Raise it with any change to what is hashed, so that old and new ids never match by chance.
constexpr std::uint64_t kIdentityVersion = 1;
constexpr std::int64_t kVectorBytes = 16;

// Sizes also hide in scalars, such as a mean's divisor, so a family keeps no number at all.
void blank_numbers(Json& json) {
  if (json.is_number()) {
    json = 0;
  } else if (json.is_structured()) {
    for (Json& item : json) blank_numbers(item);
  }
}

Json structure_of_inputs(const std::vector<Value>& inputs) {
  Json structure = Json::array();
  std::map<std::int64_t, std::int64_t> first_offset_bytes;
  for (const Value& input : inputs) {
    if (!input.tensor) continue;
    const TensorLayout& layout = *input.tensor;
    const std::int64_t offset_bytes = layout.offset * layout.element_bytes;
    const std::int64_t first = first_offset_bytes.try_emplace(layout.storage, offset_bytes).first->second;
    Sizes strides = layout.strides;
    for (std::size_t dim = 0; dim < strides.size(); ++dim) {
      if (layout.shape[dim] == 1) strides[dim] = 0;
    }
    structure.push_back({layout.dtype, layout.device_type, layout.shape, strides,
                         std::to_string(layout.storage), offset_bytes - first, offset_bytes % kVectorBytes});
  }
  return structure;
}

Json structure_of(const RegionDefinition& definition) {
  const Program& program = definition.aten ? *definition.aten : *definition.nvfuser;
  Json ops = Json::array();
  for (const Op& op : program.ops) ops.push_back({op.target, op.args, op.kwargs});
  std::set<std::string> outputs;
  for (const Value& output : program.outputs) outputs.insert(output.name);
  return {definition.device.substr(0, definition.device.find(':')), structure_of_inputs(definition.inputs),
          ops, outputs};
}

}  // namespace

std::string hash_of(const Json& structure) {
  const std::string text = json_text(structure);
  return fmt::format("{:012x}", XXH3_64bits_withSeed(text.data(), text.size(), kIdentityVersion) >> 16U);
}

std::string region_id(const RegionDefinition& definition) { return hash_of(structure_of(definition)); }

std::string region_family(const RegionDefinition& definition) {
  Json structure = structure_of(definition);
  blank_numbers(structure);
  return hash_of(structure);
}

}  // namespace fusescope
