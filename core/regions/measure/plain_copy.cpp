#include "core/regions/measure/plain_copy.h"

#include <cstring>
#include <string_view>

#include "core/cuda/copy_kernels.h"
#include "core/model/error.h"

namespace fusescope {
namespace {

// Keeps the compiler from vectorizing a loop, or from turning it into memcpy.
#define FUSESCOPE_KEEP_AS_WRITTEN() asm volatile("" ::: "memory")

template <typename Element>
void copy_scalars(void* to, const void* from, std::int64_t elements) {
  for (std::int64_t index = 0; index < elements; ++index) {
    static_cast<Element*>(to)[index] = static_cast<const Element*>(from)[index];
    FUSESCOPE_KEEP_AS_WRITTEN();
  }
}

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void copy_vectors(char* to, const char* from, std::int64_t bytes) {
  using Vector [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = char;
  constexpr std::int64_t kVectorBytes = sizeof(Vector);
  std::int64_t at = 0;
  for (; at + kVectorBytes <= bytes; at += kVectorBytes) {
    *reinterpret_cast<Vector*>(to + at) = *reinterpret_cast<const Vector*>(from + at);
    FUSESCOPE_KEEP_AS_WRITTEN();
  }
  std::memcpy(to + at, from + at, bytes - at);
}

cuda::CopyKernels& kernels_for(int gpu) {
  static std::map<int, cuda::CopyKernels> kernels;
  return kernels.try_emplace(gpu).first->second;
}

}  // namespace

void run_copy(const PlainCopy& copy, std::int64_t calls) {
  const std::string_view provider = copy.provider;
  const std::int64_t bytes = copy.elements * copy.element_bytes;
  for (std::int64_t call = 0; call < calls; ++call) {
    if (provider == "memcpy") {
      std::memcpy(copy.to, copy.from, bytes);
    } else if (provider == "scalar") {
      (copy.element_bytes == 2   ? copy_scalars<std::uint16_t>
       : copy.element_bytes == 4 ? copy_scalars<std::uint32_t>
                                 : copy_scalars<std::uint64_t>)(copy.to, copy.from, copy.elements);
    } else if (provider == "vectorized") {
      copy_vectors(static_cast<char*>(copy.to), static_cast<const char*>(copy.from), bytes);
    } else if (provider == "cuda") {
      kernels_for(copy.gpu).copy_elements(copy.to, copy.from, copy.elements, copy.element_bytes);
    } else if (provider == "cuda-vectorized") {
      kernels_for(copy.gpu).copy_words(copy.to, copy.from, bytes);
    } else {
      throw InputError("The core has no copy called " + std::string(provider) + ".");
    }
  }
}

}  // namespace fusescope
