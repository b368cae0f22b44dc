#include "core/capi/functions.h"
#include "core/regions/cut/identity.h"
#include "core/tune/plan.h"

namespace fusescope {
namespace {

Plan plan_in(const Json& request) {
  return request.contains("path") ? read_plan(request["path"].get<std::string>())
                                  : parse_plan(json_text(request.at("plan")), "The dict");
}

}  // namespace

Functions plan_functions() {
  return {{"read_plan",
           [](const Json& request) -> Json {
             const Plan plan = plan_in(request);
             return {{"plan", Json::parse(plan_json(plan))}, {"notices", plan.notices}};
           }},
          {"plan_warnings",
           [](const Json& request) -> Json {
             return plan_warnings(plan_in(request), request.at("gpu").get<std::optional<std::string>>(),
                                  request.at("versions"));
           }},
          {"hash", [](const Json& request) -> Json { return hash_of(request.at("structure")); }}};
}

}  // namespace fusescope
