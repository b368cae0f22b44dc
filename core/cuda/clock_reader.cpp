#include "core/cuda/clock_reader.h"

#include "core/cuda/library.h"
#include "core/model/error.h"

// torch's wheels do not ship nvml.h, and these four calls have been stable since 2013. Zero is success.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int nvmlInit_v2();
int nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, void** device);
int nvmlDeviceGetClockInfo(void* device, int clock, unsigned* mhz);
int nvmlDeviceGetCurrentClocksThrottleReasons(void* device, unsigned long long* reasons);
}
// NOLINTEND(readability-identifier-naming)

namespace fusescope::cuda {
namespace {

constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;

const Library& nvml() {
  static const Library kLibrary({"libnvidia-ml.so.1"}, "");
  return kLibrary;
}

}  // namespace

ClockReader::ClockReader(const std::string& pci_bus_id) {
  try {
    if (FUSESCOPE_SYMBOL(nvml(), nvmlInit_v2)() != 0 ||
        FUSESCOPE_SYMBOL(nvml(), nvmlDeviceGetHandleByPciBusId_v2)(pci_bus_id.c_str(), &device_) != 0) {
      device_ = nullptr;
    }
  } catch (const MeasureError&) {
    device_ = nullptr;
  }
}

std::optional<Clocks> ClockReader::read() const {
  unsigned sm_mhz = 0;
  unsigned memory_mhz = 0;
  unsigned long long reasons = 0;
  if (device_ == nullptr ||
      FUSESCOPE_SYMBOL(nvml(), nvmlDeviceGetClockInfo)(device_, kSmClock, &sm_mhz) != 0 ||
      FUSESCOPE_SYMBOL(nvml(), nvmlDeviceGetClockInfo)(device_, kMemoryClock, &memory_mhz) != 0 ||
      FUSESCOPE_SYMBOL(nvml(), nvmlDeviceGetCurrentClocksThrottleReasons)(device_, &reasons) != 0) {
    return std::nullopt;
  }
  return Clocks{sm_mhz, memory_mhz, static_cast<std::int64_t>(reasons)};
}

}  // namespace fusescope::cuda
