#include "core/regions/measure/attribution.h"

#include <algorithm>

namespace fusescope {
namespace {

void attribute(Kernel& kernel, const Part& part, bool with_bytes) {
  kernel.segment = part.segment;
  kernel.config = part.config;
  if (with_bytes) kernel.traffic = part.traffic;
}

}  // namespace

void attribute_by_name(std::vector<Kernel>& kernels, const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    if (!part.kernel_suffix) continue;
    const auto kernel = std::ranges::find_if(kernels, [&](const Kernel& candidate) {
      const std::string_view name = candidate.name;
      return !candidate.segment && name.substr(0, name.find('(')).ends_with(*part.kernel_suffix);
    });
    if (kernel != kernels.end()) attribute(*kernel, part, true);
  }
}

void attribute_by_launch(std::vector<Kernel>& kernels, const std::vector<Part>& parts,
                         const std::vector<TimedCall>& launches) {
  std::vector<const Part*> marked;
  for (const Part& part : parts) {
    if (!part.kernel_suffix) marked.push_back(&part);
  }
  if (launches.size() != marked.size()) return;

  std::vector<Kernel> attributed = kernels;
  auto next = attributed.begin();
  for (std::size_t index = 0; index < marked.size(); ++index) {
    const std::vector<Kernel>& own = launches[index].kernels;
    const bool has_one_kernel = std::ranges::count(own, "kernel", &Kernel::kind) == 1 &&
                                std::ranges::count(own, "copy", &Kernel::kind) == 0;
    const auto& by_launch = marked[index]->traffic_by_launch;
    for (std::size_t position = 0; position < own.size(); ++position) {
      const Kernel& launch = own[position];
      next = std::find_if(next, attributed.end(), [&](const Kernel& kernel) {
        return !kernel.segment && kernel.name == launch.name && kernel.grid == launch.grid;
      });
      if (next == attributed.end()) return;
      attribute(*next, *marked[index], has_one_kernel && launch.kind == "kernel");
      if (by_launch.size() == own.size()) next->traffic = by_launch[position];
    }
  }
  kernels = std::move(attributed);
}

std::vector<Kernel> parts_as_kernels(const std::vector<Part>& parts) {
  std::vector<Kernel> kernels;
  for (const Part& part : parts) attribute(kernels.emplace_back(Kernel{part.name, "host"}), part, true);
  return kernels;
}

}  // namespace fusescope
