#include "core/cuda/copy_kernels.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <memory>

#include "core/cuda/driver_api.h"
#include "core/model/error.h"
#include "embedded/copies_cu.h"

namespace fusescope::cuda {
namespace {

constexpr std::uintptr_t kWidestWordBytes = 16;
constexpr std::int64_t kBlockThreads = 256;

// NVRTC's header is not among those that the build needs, and these few calls have never changed.
template <typename... Arguments>
int nvrtc(const char* function, Arguments... arguments) {
  static const Library kLibrary({"libnvrtc.so.13", "libnvrtc.so.12"}, "Install a CUDA build of torch.");
  return kLibrary.find<int(Arguments...)>(function)(arguments...);
}

std::string nvrtc_output(void* program, const std::string& getter) {
  std::size_t size = 0;
  nvrtc((getter + "Size").c_str(), program, &size);
  std::string output(size, '\0');
  nvrtc(getter.c_str(), program, output.data());
  return output;
}

std::string current_architecture() {
  CUdevice device = 0;
  int major = 0;
  int minor = 0;
  FUSESCOPE_DRIVER(cuCtxGetDevice, &device);
  FUSESCOPE_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  FUSESCOPE_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return fmt::format("sm_{}{}", major, minor);
}

// Machine code rather than PTX, which a driver older than NVRTC would refuse.
std::string compile(const char* source, const std::string& architecture) {
  void* created = nullptr;
  const char* const* const no_headers = nullptr;
  nvrtc("nvrtcCreateProgram", &created, source, "copies.cu", 0, no_headers, no_headers);
  const auto destroy = [](void* program) { nvrtc("nvrtcDestroyProgram", &program); };
  const std::unique_ptr<void, decltype(destroy)> program(created);
  const std::string target = "--gpu-architecture=" + architecture;
  const std::array options{target.c_str(), "--std=c++17"};
  if (nvrtc("nvrtcCompileProgram", created, static_cast<int>(options.size()), options.data()) != 0) {
    const std::string log = nvrtc_output(created, "nvrtcGetProgramLog");
    throw MeasureError(fmt::format("NVRTC cannot compile for {}: {}. Install a torch that supports this GPU.",
                                   architecture, log.substr(0, log.find_first_of({'\n', '\0'}))));
  }
  return nvrtc_output(created, "nvrtcGetCUBIN");
}

}  // namespace

CopyKernels::CopyKernels() {
  FUSESCOPE_DRIVER(cuModuleLoadData, &module_, compile(embedded::kCopiesCu, current_architecture()).data());
}

void CopyKernels::copy_elements(void* to, const void* from, std::int64_t elements,
                                std::int64_t element_bytes) {
  launch(fmt::format("fusescope_copy_elements_{}", element_bytes), to, from, elements * element_bytes,
         elements);
}

void CopyKernels::copy_words(void* to, const void* from, std::int64_t bytes) {
  const std::uintptr_t distance =
      reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  const std::int64_t word_bytes = std::int64_t{1} << std::countr_zero(distance | kWidestWordBytes);
  launch(fmt::format("fusescope_copy_words_{}", word_bytes), to, from, bytes,
         (bytes + word_bytes - 1) / word_bytes);
}

void CopyKernels::launch(const std::string& name, void* to, const void* from, std::int64_t bytes,
                         std::int64_t threads) {
  if (threads == 0) return;
  CUfunction& kernel = kernels_[name];
  if (kernel == nullptr) FUSESCOPE_DRIVER(cuModuleGetFunction, &kernel, module_, name.c_str());
  std::array<void*, 3> parameters{static_cast<void*>(&to), static_cast<void*>(&from), &bytes};
  const auto blocks = static_cast<unsigned>((threads + kBlockThreads - 1) / kBlockThreads);
  FUSESCOPE_DRIVER(cuLaunchKernel, kernel, blocks, 1, 1, kBlockThreads, 1, 1, 0, nullptr, parameters.data(),
                   nullptr);
}

}  // namespace fusescope::cuda
