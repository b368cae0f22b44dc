#include "core/capi/functions.h"
#include "core/trace/scope_tree.h"

namespace fusescope {
namespace {

// nvFuser has thousands of paths that take next to nothing.
constexpr double kLeastShare = 0.002;

// The events are those of a Chrome trace, with times in microseconds.
Json host_scopes(const Json& request) {
  ScopeTree tree;
  for (const Json& event : request.at("events")) {
    const std::string phase = event.at("ph");
    if (phase != "B" && phase != "E") continue;
    (tree.*(phase == "B" ? &ScopeTree::begin : &ScopeTree::end))(
        event.at("tid"), event.at("name").get<std::string>(), event.at("ts").get<double>() * 1000);
  }
  return tree.scopes(kLeastShare);
}

}  // namespace

Functions host_functions() { return {{"host_scopes", host_scopes}}; }

}  // namespace fusescope
