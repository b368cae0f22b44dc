#include <fmt/core.h>

#include <algorithm>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/ops/op_traits.h"
#include "core/regions/cut/resize.h"
#include "core/regions/record/providers.h"
#include "core/regions/record/worker_pool.h"
#include "core/regions/sweep/points.h"
#include "core/regions/sweep/size_list.h"
#include "core/regions/sweep/sweep_writer.h"
#include "core/regions/sweep/sweeps.h"
#include "core/store/reader.h"
#include "core/store/writer.h"
#include "core/system/free_memory.h"

namespace fusescope {
namespace {

// Generous, since the host has no allocation that fails safely. The check holds several sets of results, and
// inputs are drawn as float32.
double needed_bytes(const RegionDefinition& definition) {
  constexpr double kCopiesOfInputs = 3;
  const auto bytes_of = [](const Value& value) {
    double bytes = value.tensor ? std::max<double>(4, value.tensor->element_bytes) : 0;
    for (const std::int64_t length : value.tensor ? value.tensor->shape : Sizes{})
      bytes *= static_cast<double>(length);
    return bytes;
  };
  double bytes = 0;
  for (const Value& input : definition.inputs) bytes += kCopiesOfInputs * bytes_of(input);
  const Layouts layouts = layouts_of(definition);
  for (const Op& op : definition.aten->ops) {
    for (const Value& result : op.results) bytes += is_view(op, layouts) ? 0 : bytes_of(result);
  }
  return bytes;
}

}  // namespace

std::string sweep_region(const SweepOptions& options, const std::string& region_id,
                         std::int64_t dimension_number, const RecordObserver& observer) {
  check_provider_names(options.providers);
  const std::vector<std::string> caches = caches_of(options.cache);
  const std::vector<std::int64_t> sizes = parse_sizes(options.sizes);
  const Run run = read_run(options.run);
  const Region& region = run.region(region_id);
  const RegionDefinition definition = definition_of(region);
  const std::vector<Dimension> dimensions = dimensions_of(definition);
  const Dimension& dimension = choose_dimension(dimensions, dimension_number);
  std::vector<std::string> providers =
      providers_for(region, options.providers.empty() ? working_providers(run, region) : options.providers);
  add_own_providers(options.own_providers, region, providers);
  if (providers.empty())
    throw InputError("None of those providers can run this region. Leave --providers out.");

  const std::string x_name = fmt::format("dim {}", &dimension - dimensions.data());
  const Sweep sweep{unused_sweep_name(run, region.id + " " + x_name), x_name, region.device, region.id};
  RunWriter writer(options.run);
  SweepWriter points(writer, sweep, caches);
  const Workspace workspace(options.package, tidying_after_writer(options.run));
  WorkerPool pool(workspace, options.timeout_s);
  const auto free_bytes = region.device == "cpu" ? free_host_bytes() : std::nullopt;
  std::map<std::string, Region> resized;
  double most_bytes = 1;
  for (const std::int64_t size : sizes) {
    try {
      const RegionDefinition at_size = resize_definition(definition, dimension, size);
      if (const auto status = lack_of_memory(needed_bytes(at_size), free_bytes)) {
        points.add_failure(size, providers, *status);
        continue;
      }
      most_bytes = std::max(most_bytes, needed_bytes(at_size));
      (resized[std::to_string(size)] = region).definition = json_text(at_size);
      pool.add(std::to_string(size), providers);
    } catch (const InputError& error) {
      points.add_failure(size, providers, Status::failed(error.what()));
    }
  }

  double workers = options.workers > 0 ? options.workers : default_worker_count();
  if (free_bytes) workers = std::clamp(static_cast<double>(*free_bytes) / most_bytes / 2, 1.0, workers);
  pool.run(
      {options.python, current_environment()}, static_cast<std::size_t>(workers), observer,
      [&](const Task& task) -> Json {
        return {{"region", resized.at(task.region)},
                {"caches", caches},
                {"own_providers", own_providers_json(options.own_providers)}};
      },
      [&](const Run& results) {
        check_same_devices(run, results);
        points.add(results);
      });
  points.check_any_measured();
  return sweep.name;
}

}  // namespace fusescope
