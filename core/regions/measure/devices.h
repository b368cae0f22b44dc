#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/regions/measure/timed_device.h"

namespace fusescope {

// Takes "cpu", "cuda:0" or a registered type with an optional index. A device is made once per process.
// Throws InputError for an unknown type.
[[nodiscard]] TimedDevice& find_timed_device(const std::string& id);

// Adds a device type, or replaces one. It is timed on the host's clock, between calls of `synchronize`.
// Both functions get the device's index. `flush_cache` may be empty.
void register_device_type(const std::string& type, std::function<void(int)> synchronize,
                          std::function<void(int)> flush_cache);

[[nodiscard]] std::unique_ptr<TimedDevice> make_cpu_device();
[[nodiscard]] std::unique_ptr<TimedDevice> make_cuda_device(int index);

}  // namespace fusescope
