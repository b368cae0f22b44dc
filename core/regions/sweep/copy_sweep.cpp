#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/regions/record/worker_pool.h"
#include "core/regions/sweep/points.h"
#include "core/regions/sweep/size_list.h"
#include "core/regions/sweep/sweep_writer.h"
#include "core/regions/sweep/sweeps.h"
#include "core/store/reader.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

constexpr std::array<std::string_view, 5> kDtypes{"float16", "float32", "bfloat16", "int32", "int64"};

// Asking the driver would cost seconds before the worker has even started.
bool has_gpu() {
  const Environment environment = current_environment();
  const auto visible = environment.find("CUDA_VISIBLE_DEVICES");
  if (visible != environment.end() && (visible->second.empty() || visible->second == "-1")) return false;
  return std::filesystem::exists("/dev/nvidiactl") || std::filesystem::exists("/dev/dxg");
}

std::string device_of(const std::string& given) {
  constexpr std::string_view kGpu = "cuda:";
  if (given.empty()) return has_gpu() ? "cuda:0" : "cpu";
  if (given == "cpu") return given;
  const bool is_indexed = given.starts_with(kGpu) && given.size() > kGpu.size() &&
                          given.find_first_not_of("0123456789", kGpu.size()) == std::string::npos;
  if (given != "cuda" && !is_indexed)
    throw InputError(fmt::format("There is no device '{}'. Write cpu, cuda or cuda:INDEX.", given));
  if (!has_gpu()) throw InputError("This machine shows no NVIDIA GPU. Use --device cpu.");
  return is_indexed ? given : "cuda:0";
}

std::vector<std::string> copy_providers(const std::vector<std::string>& requested,
                                        const std::string& device) {
  using Names = std::vector<std::string>;
  const Names known = device == "cpu" ? Names{"torch", "memcpy", "scalar", "vectorized"}
                                      : Names{"torch", "triton", "cuda", "cuda-vectorized"};
  Names providers;
  for (const std::string& name : requested) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError(fmt::format("There is no copy provider '{}' on {}. The providers there are {}.", name,
                                   device, fmt::join(known, ", ")));
    }
    if (std::ranges::count(providers, name) == 0) providers.push_back(name);
  }
  return providers.empty() ? known : providers;
}

}  // namespace

std::string sweep_copy(const CopySweepOptions& options, const RecordObserver& observer) {
  if (std::ranges::count(kDtypes, options.dtype) == 0) {
    throw InputError(
        fmt::format("There is no dtype '{}'. The dtypes are {}.", options.dtype, fmt::join(kDtypes, ", ")));
  }
  const std::string device = device_of(options.device);
  const std::vector<std::string> providers = copy_providers(options.providers, device);
  const std::vector<std::string> caches = caches_of(options.cache);
  const std::vector<std::int64_t> sizes = parse_sizes(options.sizes);
  const Run earlier = options.add ? read_run(options.run) : Run{};
  const Workspace workspace(options.package, tidying_after_writer(options.run));
  std::optional<RunWriter> writer;
  if (options.add) {
    writer.emplace(options.run);
  } else {
    const std::vector<std::string> command{"fusescope",   "sweep",   "copy",       "--dtype",
                                           options.dtype, "--sizes", options.sizes};
    writer.emplace(options.run, options.replace, Run{.facts = recording_facts(command)});
  }

  const Sweep sweep{unused_sweep_name(earlier, "copy " + options.dtype), "N", device};
  SweepWriter points(*writer, sweep, caches);
  WorkerPool pool(workspace, options.timeout_s, "fusescope.worker.copy_worker");
  Interpreter interpreter{options.python, current_environment()};
  interpreter.environment["FUSESCOPE_COPY_DEVICE"] = device;
  for (const std::int64_t size : sizes) pool.add(std::to_string(size), providers);
  const bool is_whole = pool.run(
      interpreter, 1, observer,
      [&](const Task&) -> Json {
        return {{"dtype", options.dtype}, {"device", device}, {"caches", caches}};
      },
      [&](Run results) {
        check_same_devices(earlier, results);
        if (options.add) results.facts.clear();
        points.add(results);
      });
  if (!options.add) writer->commit({.facts = {ending_fact(is_whole)}});
  points.check_any_measured();
  return sweep.name;
}

}  // namespace fusescope
