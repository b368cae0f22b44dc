#include "core/capi/functions.h"
#include "core/plan/plan.h"
#include "core/region/identity.h"
#include "core/tune/agreement.h"

namespace fusescope {
namespace {

Plan plan_in(const Json& request) {
  return request.contains("path") ? read_plan(request["path"].get<std::string>())
                                  : parse_plan(json_text(request.at("plan")), "The dict");
}

Json agreement_in(const Json& request) {
  const Agreement found = agreement_of(request.at("actual"), request.at("expected"), request.at("is_narrow"));
  return {{"largest", found.largest}, {"failure", found.failure}};  // Infinity becomes null.
}

}  // namespace

Functions plan_functions() {
  return {{"read_plan", [](const Json& request) { return Json::parse(plan_json(plan_in(request))); }},
          {"plan_warnings",
           [](const Json& request) -> Json {
             return plan_warnings(plan_in(request), request.at("gpu").get<std::optional<std::string>>(),
                                  request.at("versions"));
           }},
          {"agreement", agreement_in},
          {"hash", [](const Json& request) -> Json { return hash_of(request.at("structure")); }}};
}

}  // namespace fusescope
