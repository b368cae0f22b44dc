#pragma once

#include <vector>

#include "core/regions/measure/timed_device.h"

// Gives kernels the segment and bytes of the part that launched them. Several kernels of one part get no
// bytes unless the part says how they share them.
namespace fusescope {

// For parts that know how their kernel is named.
void attribute_by_name(std::vector<Kernel>& kernels, const std::vector<Part>& parts);

// `launches` has a traced call for each of the other parts. Does nothing unless `kernels` holds them all.
void attribute_by_launch(std::vector<Kernel>& kernels, const std::vector<Part>& parts,
                         const std::vector<TimedCall>& launches);

// On a device without a tracer, each part counts as a kernel.
[[nodiscard]] std::vector<Kernel> parts_as_kernels(const std::vector<Part>& parts);

}  // namespace fusescope
