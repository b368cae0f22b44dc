#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <torch/version.h>

#include <map>
#include <string>

#include "core/regions/measure/plain_copy.h"

// The copy sweep's `torch` provider. The Python package loads these two functions.
namespace fusescope {
namespace {

// Views of the buffers. They outlive a call, so that making them is not timed.
struct Views {
  PlainCopy of{};
  std::string dtype;
  at::Tensor to;
  at::Tensor from;

  [[nodiscard]] bool are_of(const PlainCopy& copy) const {
    return of.to == copy.to && of.from == copy.from && of.elements == copy.elements && of.gpu == copy.gpu &&
           dtype == copy.dtype;
  }
};

at::Tensor view_of(void* address, const PlainCopy& copy) {
  const std::map<std::string, at::ScalarType> types{{"float16", at::kHalf},
                                                    {"float32", at::kFloat},
                                                    {"bfloat16", at::kBFloat16},
                                                    {"int32", at::kInt},
                                                    {"int64", at::kLong}};
  const at::Device device =
      copy.gpu < 0 ? at::Device(at::kCPU) : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(copy.gpu));
  return at::from_blob(address, {copy.elements}, at::TensorOptions(device).dtype(types.at(copy.dtype)));
}

}  // namespace
}  // namespace fusescope

extern "C" [[gnu::visibility("default")]] const char* fusescope_torch_version() { return TORCH_VERSION; }

// A FusescopeNativeRun of core/capi/fusescope.h.
extern "C" [[gnu::visibility("default")]] const char* fusescope_torch_copy(const void* plain_copy,
                                                                           std::int64_t calls) {
  using namespace fusescope;
  static Views views;
  static std::string failure;
  try {
    const auto& copy = *static_cast<const PlainCopy*>(plain_copy);
    if (!views.are_of(copy)) views = {copy, copy.dtype, view_of(copy.to, copy), view_of(copy.from, copy)};
    for (std::int64_t call = 0; call < calls; ++call) views.to.copy_(views.from);
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}
