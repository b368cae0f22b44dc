#include "core/capi/functions.h"
#include "core/region/resize.h"

namespace fusescope {

namespace {

Json resize(const Json& request) {
  return resize_definition(request.at("definition").get<RegionDefinition>(), request.at("size"),
                           request.at("new_size"));
}

}  // namespace

Functions sweep_functions() { return {{"resize", resize}}; }

}  // namespace fusescope
