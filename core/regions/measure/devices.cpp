#include "core/regions/measure/devices.h"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "core/model/error.h"

namespace fusescope {
namespace {

class RegisteredDevice final : public TimedDevice {
 public:
  RegisteredDevice(std::string type, int index, std::function<void(int)> synchronize,
                   std::function<void(int)> flush_cache)
      : type_(std::move(type)),
        index_(index),
        synchronize_(std::move(synchronize)),
        flush_cache_(std::move(flush_cache)) {}

  Device info() override {
    return {.id = fmt::format("{}:{}", type_, index_), .name = type_, .floor_ns = 1000};
  }
  void synchronize() override { synchronize_(index_); }
  [[nodiscard]] bool can_flush() const override { return static_cast<bool>(flush_cache_); }
  void flush_cache() override { flush_cache_(index_); }

 private:
  std::string type_;
  int index_;
  std::function<void(int)> synchronize_;
  std::function<void(int)> flush_cache_;
};

struct DeviceType {
  std::function<std::unique_ptr<TimedDevice>(int)> make;
  std::map<int, std::shared_ptr<TimedDevice>> devices;
};

// Never destroyed: by then CUDA, and the interpreter behind a registered type, may be gone.
std::map<std::string, DeviceType>& device_types() {
  static auto* const kTypes = new std::map<std::string, DeviceType>{
      {"cpu", {[](int) { return make_cpu_device(); }}}, {"cuda", {make_cuda_device}}};
  return *kTypes;
}

}  // namespace

TimedDevice& find_timed_device(const std::string& id) {
  const std::size_t colon = id.find(':');
  const auto type = device_types().find(id.substr(0, colon));
  if (type == device_types().end()) {
    std::vector<std::string> names;
    for (const auto& [name, known] : device_types()) names.push_back(name);
    throw InputError(
        fmt::format("Cannot time device '{}'. The known types are {}; register_device adds another.", id,
                    fmt::join(names, ", ")));
  }
  const int index = colon == std::string::npos ? 0 : std::stoi(id.substr(colon + 1));
  std::shared_ptr<TimedDevice>& device = type->second.devices[index];
  if (!device) device = type->second.make(index);
  device->activate();
  return *device;
}

void register_device_type(const std::string& type, std::function<void(int)> synchronize,
                          std::function<void(int)> flush_cache) {
  device_types()[type] = {[type, wait = std::move(synchronize), flush = std::move(flush_cache)](int index) {
    return std::make_unique<RegisteredDevice>(type, index, wait, flush);
  }};
}

}  // namespace fusescope
