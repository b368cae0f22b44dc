#include "core/regions/host/host_timing.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/launch/machine.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/regions/cut/resize.h"
#include "core/regions/record/providers.h"
#include "core/regions/record/worker_pool.h"
#include "core/regions/sweep/size_list.h"
#include "core/store/reader.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

constexpr std::string_view kHostWorker = "fusescope.worker.host_job";

// Half the length needs less memory than was recorded. Twice is known to be possible.
RegionDefinition at_other_size(const RegionDefinition& definition, const Dimension& dimension) {
  try {
    return resize_definition(definition, dimension, dimension.length / 2);
  } catch (const InputError&) {
    return resize_definition(definition, dimension, 2 * dimension.length);
  }
}

// What the worker needs for the dynamic mode: the resized regions, or why there are none.
Json dynamic_plan(const Region& region, const HostOptions& options) {
  const RegionDefinition definition = definition_of(region);
  const std::vector<Dimension> dimensions = dimensions_of(definition);
  const auto free = std::ranges::find_if(dimensions, [](const Dimension& entry) { return !entry.obstacle; });
  if (!options.dimension && free == dimensions.end())
    return {{"obstacle", Status::skipped("no dimension of the region can vary")}};
  const Dimension& dimension = options.dimension ? choose_dimension(dimensions, *options.dimension) : *free;
  std::vector<std::string> resized;
  if (options.sizes.empty()) {
    resized.push_back(json_text(at_other_size(definition, dimension)));
  } else {
    for (const std::int64_t size : parse_sizes(options.sizes)) {
      if (size != dimension.length)
        resized.push_back(json_text(resize_definition(definition, dimension, size)));
    }
    if (resized.empty()) throw InputError("--sizes needs a size other than the recorded one.");
  }
  return {{"definitions", resized}};
}

class HostTiming {
 public:
  HostTiming(const HostOptions& options, const RecordObserver& observer)
      : options_(options),
        observer_(observer),
        run_(read_run(options.run)),
        writer_(options.run),
        workspace_(options.package, tidying_after_writer(options.run)) {
    check_provider_names(options.providers);
    const Region* only = options.region.empty() ? nullptr : &run_.region(options.region);
    if (only == nullptr && (options.dimension || !options.sizes.empty()) && run_.regions.size() > 1)
      throw InputError("--dim and --sizes are about one region. Name it after the run.");
    for (const Region& region : run_.regions) {
      if (only != nullptr && only != &region) continue;
      std::vector<std::string> providers = providers_for(
          region, options.providers.empty() ? working_providers(run_, region) : options.providers);
      std::erase(providers, kEager);
      if (!providers.empty()) jobs_.push_back({&region, providers, dynamic_plan(region, options)});
    }
    if (jobs_.empty())
      throw InputError("The run has no region that a compiler can run. `fusescope record` makes some.");
  }

  void run() {
    Environment environment = current_environment();
    environment["CUDA_CACHE_DISABLE"] = "1";  // NVRTC and the driver keep compiled code there.
    environment.erase("NVFUSER_TRACE");
    // Tracing slows nvFuser down, and it reads the variable only once.
    if (!run_pass(environment, false)) {
      observer_.on_notice(left_out_text());
    } else {
      environment["NVFUSER_TRACE"] = workspace_.folder() / "nvfuser.trace";
      if (!run_pass(environment, true))
        observer_.on_notice(
            "Stopped. The run has every total, but some of nvFuser's passes were left out. Run the command "
            "again to trace them.");
    }
    const bool any_ok =
        std::ranges::any_of(profiles_, [](const auto& entry) { return entry.second.status.ok(); });
    if (!any_ok && !profiles_.empty())
      throw MeasureError("No host time could be measured: " + profiles_.begin()->second.status.text());
  }

 private:
  struct Job {
    const Region* region;
    std::vector<std::string> providers;
    Json dynamic;
  };

  [[nodiscard]] std::string left_out_text() const {
    std::vector<std::string> left_out;
    bool lacks_passes = false;
    for (const Job& job : jobs_) {
      std::vector<std::string> providers = job.providers;
      std::erase_if(providers, [&](const std::string& provider) {
        return profiles_.contains(job.region->id + " " + provider + " compile");
      });
      if (!providers.empty()) left_out.push_back(job.region->id + " (" + joined(providers, ", ") + ")");
      lacks_passes |= std::ranges::count(job.providers, kNvfuser) > 0;
    }
    return fmt::format(
        "Stopped. The run keeps what was measured, but {} of {} were left out: {}.{} `fusescope host {} "
        "REGION` "
        "times one.",
        left_out.size(), counted(std::ssize(jobs_), "region"), joined(left_out, ", "),
        lacks_passes ? " So were all of nvFuser's passes." : "", options_.run.string());
  }

  bool run_pass(const Environment& environment, bool traced) {
    WorkerPool pool(workspace_, options_.timeout_s, kHostWorker);
    std::map<std::string, const Job*> by_region;
    for (const Job& job : jobs_) {
      by_region[job.region->id] = &job;
      if (!traced) {
        pool.add(job.region->id, job.providers);
      } else if (std::ranges::count(job.providers, kNvfuser) > 0) {
        pool.add(job.region->id, {std::string(kNvfuser)});
      }
    }
    const auto details = [&](const Task& task) -> Json {
      const Job& job = *by_region.at(task.region);
      return {{"region", *job.region}, {"dynamic", job.dynamic}, {"repeats", traced ? 1 : options_.repeats}};
    };
    return pool.run({options_.python, environment}, 1, observer_, details,
                    [&](Run results) { save(std::move(results), traced); });
  }

  void save(Run results, bool traced) {
    check_same_devices(run_, results);
    for (const Measurement& lost : results.measurements) {
      results.host_profiles.push_back(
          {.region = lost.region, .provider = lost.provider, .mode = "compile", .status = lost.status});
    }
    Run part;
    for (HostProfile& profile : results.host_profiles) {
      profile.name = *profile.region + " " + profile.provider + " " + *profile.mode;
      HostProfile& known = profiles_[profile.name];
      if (traced) {
        known.scopes = std::move(profile.scopes);
      } else {
        known = std::move(profile);
      }
      if (!known.name.empty()) part.host_profiles.push_back(known);
    }
    writer_.commit(part);
  }

  const HostOptions& options_;
  const RecordObserver& observer_;
  Run run_;
  RunWriter writer_;
  Workspace workspace_;
  std::vector<Job> jobs_;
  std::map<std::string, HostProfile> profiles_;
};

}  // namespace

void time_host(const HostOptions& options, const RecordObserver& observer) {
  HostTiming(options, observer).run();
}

}  // namespace fusescope
