#include "core/model/provider.h"

#include <algorithm>
#include <array>

namespace fusescope {

std::span<const Provider> all_providers() {
  static constexpr std::array kProviders{
      Provider{.name = kEager, .compiler = kEager},
      Provider{.name = kInductor, .compiler = kInductor},
      Provider{.name = "inductor:max-autotune", .compiler = kInductor, .mode = "max-autotune"},
      Provider{.name = "inductor:reduce-overhead",
               .compiler = kInductor,
               .mode = "reduce-overhead",
               .runs_regions = false,
               .needs_gpu = true},
      Provider{.name = kThunder, .compiler = kThunder, .runs_regions = false, .needs_gpu = true},
      Provider{.name = kNvfuser, .compiler = kNvfuser, .runs_graphs = false, .needs_gpu = true}};
  return kProviders;
}

const Provider* find_provider(std::string_view name) {
  const std::span<const Provider> providers = all_providers();
  const auto found = std::ranges::find(providers, name, &Provider::name);
  return found == providers.end() ? nullptr : &*found;
}

std::vector<std::string> provider_names(bool Provider::*ability) {
  std::vector<std::string> names;
  for (const Provider& provider : all_providers()) {
    if (provider.*ability) names.emplace_back(provider.name);
  }
  return names;
}

std::string_view step_provider_of(std::string_view name) { return name == kNvfuser ? kThunder : name; }

}  // namespace fusescope
