#include "core/regions/record/providers.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/error.h"
#include "core/regions/cut/definition.h"

namespace fusescope {

std::vector<std::string> region_providers() {
  std::vector<std::string> names = provider_names(&Provider::runs_regions);
  std::ranges::reverse(names);  // The subject of a comparison comes before its rival.
  return names;
}

void check_provider_names(const std::vector<std::string>& names) {
  const std::vector<std::string> known = region_providers();
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError(
          fmt::format("There is no provider '{}'. The providers are {}.", name, fmt::join(known, ", ")));
    }
    if (std::ranges::count(names, name) > 1)
      throw InputError(fmt::format("Name the provider '{}' only once.", name));
  }
}

std::vector<Problem> unmet_options(const RecordOptions& options, const std::vector<Region>& regions) {
  std::vector<Problem> problems;
  if (options.configs && std::ranges::count(regions, "cpu", &Region::device) == std::ssize(regions)) {
    problems.push_back(
        warning("configs", "--configs found nothing to time: Inductor's C++ kernels are not autotuned."));
  }
  if (std::ranges::count(options.providers, kNvfuser) > 0 &&
      std::ranges::count(regions, "fx", &Region::origin) == std::ssize(regions)) {
    problems.push_back(
        warning("nvfuser unavailable",
                "nvfuser was asked for, but regions of the fx cut have no nvFuser definition."));
  }
  return problems;
}

std::vector<std::string> working_providers(const Run& run, const Region& region) {
  std::vector<std::string> providers;
  for (const Measurement* measurement : run.measurements_of(region)) {
    if (measurement->ok() && find_provider(measurement->provider) != nullptr)
      providers.push_back(measurement->provider);
  }
  return providers;
}

std::vector<std::string> providers_for(const Region& region, const std::vector<std::string>& requested) {
  std::vector<std::string> providers = requested;
  if (providers.empty()) {
    providers = region_providers();
    std::erase_if(providers, [](const std::string& name) { return !find_provider(name)->mode.empty(); });
  }
  const RegionDefinition definition = definition_of(region);
  std::erase_if(providers, [&](const std::string& name) {
    return name == kNvfuser ? !definition.nvfuser : !definition.aten;
  });
  return providers;
}

}  // namespace fusescope
