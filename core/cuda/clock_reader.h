#pragma once

#include <optional>
#include <string>

#include "core/model/measurement.h"

namespace fusescope::cuda {

// Reads a GPU's clocks and throttle reasons through NVML. Never changes them.
class ClockReader {
 public:
  explicit ClockReader(const std::string& pci_bus_id);

  // Empty where NVML is missing or refuses, as in some containers.
  [[nodiscard]] std::optional<Clocks> read() const;

 private:
  void* device_ = nullptr;
};

}  // namespace fusescope::cuda
