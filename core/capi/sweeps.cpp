#include "core/capi/functions.h"
#include "core/launch/machine.h"
#include "core/regions/cut/resize.h"
#include "core/regions/sweep/points.h"
#include "core/regions/sweep/size_list.h"
#include "core/report/sweep_files.h"
#include "core/store/reader.h"
#include "core/store/writer.h"
#include "core/system/free_memory.h"

namespace fusescope {
namespace {

Json resize(const Json& request) {
  return resize_definition(request.at("definition").get<RegionDefinition>(), request.at("size"),
                           request.at("new_size"));
}

// Without `free_bytes`, the memory is the host's.
Json lacks_memory(const Json& request) {
  const auto free_bytes = request.at("free_bytes").get<std::optional<std::int64_t>>();
  return lack_of_memory(request.at("needed_bytes"), free_bytes ? free_bytes : free_host_bytes());
}

Json create_run(const Json& request) {
  const RunWriter writer(request.at("path").get<std::string>(), request.at("replace"),
                         {.facts = recording_facts({request.at("command").get<std::string>()})});
  return nullptr;
}

Json add_to_run(const Json& request) {
  RunWriter(request.at("path").get<std::string>()).commit(request.at("run"));
  return nullptr;
}

Json sweeps_text(const Json& request) {
  const Run run = read_run(request.at("path").get<std::string>());
  std::string text;
  for (const Sweep& sweep : run.sweeps) text += (text.empty() ? "" : "\n") + sweep_text(run, sweep);
  return text;
}

Json prepare_sweeps(const Json& request) {
  prepare_sweep_folder(request.at("names"), request.at("folder").get<std::string>(),
                       {request.at("replace").get<bool>()});
  return nullptr;
}

Json save_sweeps(const Json& request) {
  save_sweep(read_run(request.at("path").get<std::string>()), request.at("folder").get<std::string>(),
             {request.at("replace").get<bool>()});
  return nullptr;
}

}  // namespace

Functions sweep_functions() {
  return {{"resize", resize},
          {"lack_of_memory", lacks_memory},
          {"create_run", create_run},
          {"add_to_run", add_to_run},
          {"sweeps_text", sweeps_text},
          {"prepare_sweeps", prepare_sweeps},
          {"save_sweeps", save_sweeps},
          {"sizes",
           [](const Json& request) -> Json { return parse_sizes(request.at("list").get<std::string>()); }},
          {"caches",
           [](const Json& request) -> Json { return caches_of(request.at("cache").get<std::string>()); }},
          {"sweep_points", [](const Json& request) -> Json {
             return points_of(request.at("measurement"), request.at("x"),
                              request.at("bytes").get<std::optional<std::int64_t>>(), request.at("caches"));
           }}};
}

}  // namespace fusescope
