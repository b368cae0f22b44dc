#include "core/measure/attribution.h"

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
  std::vector<std::string> names;
  for (const TimedCall& call : launches) {
    for (const Kernel& kernel : call.kernels) names.push_back(kernel.name);
  }
  if (launches.size() != parts.size() || !std::ranges::equal(names, kernels, {}, {}, &Kernel::name)) return;

  auto kernel = kernels.begin();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const std::vector<Kernel>& own = launches[part].kernels;
    const bool has_one_kernel = std::ranges::count(own, "kernel", &Kernel::kind) == 1;
    const bool copies_too = std::ranges::count(own, "copy", &Kernel::kind) > 0;
    for (const auto end = kernel + std::ssize(own); kernel != end; ++kernel) {
      attribute(*kernel, parts[part], has_one_kernel && !copies_too && kernel->kind == "kernel");
    }
  }
}

std::vector<Kernel> parts_as_kernels(const std::vector<Part>& parts) {
  std::vector<Kernel> kernels;
  for (const Part& part : parts) attribute(kernels.emplace_back(Kernel{part.name, "host"}), part, true);
  return kernels;
}

}  // namespace fusescope
