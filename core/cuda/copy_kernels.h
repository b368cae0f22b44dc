#pragma once

#include <cstdint>
#include <map>
#include <string>

struct CUfunc_st;
struct CUmod_st;

namespace fusescope::cuda {

// The kernels of copies.cu, compiled for the GPU whose context is current. Copies are only queued.
class CopyKernels {
 public:
  // Throws MeasureError if NVRTC is missing, or does not know the GPU.
  CopyKernels();

  void copy_elements(void* to, const void* from, std::int64_t elements, std::int64_t element_bytes);
  // Moves the widest words, up to 16 bytes, that the distance between the addresses allows.
  void copy_words(void* to, const void* from, std::int64_t bytes);

 private:
  void launch(const std::string& name, void* to, const void* from, std::int64_t bytes, std::int64_t threads);

  CUmod_st* module_ = nullptr;
  std::map<std::string, CUfunc_st*> kernels_;
};

}  // namespace fusescope::cuda
