#include "core/capi/functions.h"
#include "core/region/segment_accesses.h"

namespace fusescope {

namespace {

// nvFuser ends each kernel's name with its segment's id. A fusion of one segment has no dump.
Json nvfuser_parts(const Json& request) {
  const auto definition = request.at("definition").get<RegionDefinition>();
  const NvfuserDump dump = parse_nvfuser_dump(request.at("dump").get<std::string>());
  const Layouts layouts = layouts_of(definition);
  std::vector<TensorLayout> arguments;
  for (const std::string& name : definition.nvfuser->arguments) {
    if (layouts.contains(name)) arguments.push_back(layouts.at(name));
  }
  auto accesses = segment_accesses(dump, arguments);
  if (dump.segments.empty()) accesses["0"] = accesses_of(definition);
  Json parts = Json::array();
  for (const auto& [id, own] : accesses) {
    parts.push_back({{"name", id}, {"segment", id}, {"kernel_suffix", "_g" + id}, {"accesses", own}});
  }
  return parts;
}

}  // namespace

Functions segment_functions() { return {{"nvfuser_parts", nvfuser_parts}}; }

}  // namespace fusescope
