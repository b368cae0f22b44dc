#include "core/capi/functions.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/capi/fusescope.h"
#include "core/capi/reply.h"
#include "core/import/import.h"
#include "core/model/error.h"
#include "core/ops/op_traits.h"
#include "core/ops/traffic.h"
#include "core/regions/cut/cut.h"
#include "core/regions/cut/eager_layouts.h"
#include "core/regions/cut/given_noise.h"
#include "core/regions/cut/region.h"
#include "core/regions/cut/region_traffic.h"
#include "core/regions/cut/source.h"
#include "core/regions/measure/devices.h"
#include "core/regions/measure/sampler.h"
#include "core/stats/quantile.h"
#include "core/views/table_json.h"
#include "core/views/views.h"

namespace fusescope {
namespace {

Run run_in(const Json& request) {
  return request.contains("path") ? open_file(request["path"].get<std::string>())
                                  : request.at("run").get<Run>();
}

Json cut(const Json& request) {
  std::vector<GraphNode> nodes;
  for (const Json& node : request.at("nodes")) nodes.push_back({node.at("target"), node.at("inputs")});
  return cut_graph(nodes);
}

Json finish_region(const Json& request) {
  return make_region(request.at("definition").get<RegionDefinition>(), request.at("lines"));
}

// All that a worker needs to run a definition.
Json programs(const Json& request) {
  const auto definition = request.at("definition").get<RegionDefinition>();
  const Layouts layouts = layouts_of(definition);
  Json eager_parts = Json::array();
  for (const Op& op : definition.aten.value_or(Program{}).ops) {
    if (!is_part(op, layouts)) continue;
    eager_parts.push_back({{"name", op.target},
                           {"segment", op.results.empty() ? op.target : op.results.front().name},
                           {"accesses", accesses_of(op, layouts)},
                           {"accesses_by_launch", accesses_by_launch(op, layouts)}});
  }
  std::set<std::int64_t> written_storages;
  for (const Access& access : accesses_of(definition)) {
    if (access.write) written_storages.insert(access.view.storage);
  }
  const RegionSource source = source_of(definition);
  return {{"aten", source.aten},
          {"aten_in_parts", source_of(definition, true).aten},
          {"nvfuser", source.nvfuser},
          {"eager_parts", eager_parts},
          {"written_storages", written_storages}};
}

Json op_accesses(const Json& request) {
  return accesses_of(request.at("op").get<Op>(), layouts_of({.inputs = request.at("values"),
                                                             .aten = Program{.ops = {request.at("op")}}}));
}

// A copy for the region, and one for each kernel size, except where `copied_bytes` has that size already.
Json time_copies(const Json& request) {
  const Run run = request.at("run");
  TimedDevice& device = find_timed_device(request.at("device"));
  std::set<std::int64_t> sizes;
  for (const Region& region : run.regions) sizes.insert(total_bytes(region.traffic).value_or(0));
  for (const Measurement& measurement : run.measurements) {
    for (const Kernel& kernel : measurement.kernels) sizes.insert(total_bytes(kernel.traffic).value_or(0));
  }
  for (const std::int64_t bytes : request.at("copied_bytes")) sizes.erase(bytes);
  std::vector<CopyBaseline> copies;
  for (const std::int64_t bytes : sizes) {
    CopyBaseline copy{device.info().id, bytes, time_copy(device, bytes)};
    if (!copy.samples_ns.empty()) copies.push_back(std::move(copy));
  }
  return copies;
}

Json provider_definitions(const Json& /*request*/) {
  Json definitions = Json::array();
  for (const Provider& provider : all_providers()) {
    definitions.push_back({{"name", provider.name},
                           {"compiler", provider.compiler},
                           {"mode", provider.mode},
                           {"runs_graphs", provider.runs_graphs},
                           {"needs_gpu", provider.needs_gpu},
                           {"step_provider", step_provider_of(provider.name)}});
  }
  return definitions;
}

Functions all_functions() {
  Functions functions{
      {"cut", cut},
      {"finish_region", finish_region},
      {"has_eager_layouts",
       [](const Json& request) -> Json {
         return has_eager_layouts(request.at("definition").get<RegionDefinition>());
       }},
      {"programs", programs},
      {"with_given_noise",
       [](const Json& request) -> Json { return with_given_noise(request.at("region")); }},
      {"providers", provider_definitions},
      {"op_accesses", op_accesses},
      {"time_copies", time_copies},
      {"device", [](const Json& request) -> Json { return find_timed_device(request.at("device")).info(); }},
      {"region",
       [](const Json& request) -> Json {
         return run_in(request).region(request.at("id").get<std::string>());
       }},
      {"view",
       [](const Json& request) {
         return Json::parse(table_json(make_view(run_in(request), request.at("name").get<std::string>())));
       }},
      {"quantile",
       [](const Json& request) -> Json { return quantile(request.at("values"), request.at("share")); }},
      {"version", [](const Json&) -> Json { return FUSESCOPE_VERSION; }}};
  for (Functions more : {segment_functions(), sweep_functions(), host_functions(), job_functions(),
                         memory_functions(), plan_functions(), tracing_functions()})
    functions.merge(more);
  return functions;
}

}  // namespace
}  // namespace fusescope

char* fusescope_call(const char* function, const char* request) {
  using namespace fusescope;
  return reply_with([&] {
    static const Functions kFunctions = all_functions();
    const auto found = kFunctions.find(function);
    if (found == kFunctions.end()) throw InputError(fmt::format("The C API has no function '{}'.", function));
    return found->second(Json::parse(request));
  });
}
