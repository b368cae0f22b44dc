// The copy sweep's kernels. NVRTC compiles them at run time, so they include nothing.

// One element per thread.
template <typename Element>
__device__ void copy_elements(char* to, const char* from, long long bytes) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index * static_cast<long long>(sizeof(Element)) < bytes) {
    reinterpret_cast<Element*>(to)[index] = reinterpret_cast<const Element*>(from)[index];
  }
}

// One word per thread. Both addresses must be equally far from a word's boundary. The first block also
// moves the bytes before the first whole word and after the last.
template <typename Word>
__device__ void copy_words(char* to, const char* from, long long bytes) {
  constexpr int kWordBytes = sizeof(Word);
  const long long head = min(-reinterpret_cast<long long>(to) & (kWordBytes - 1), bytes);
  const long long words = static_cast<unsigned long long>(bytes - head) / kWordBytes;
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < words) reinterpret_cast<Word*>(to + head)[index] = reinterpret_cast<const Word*>(from + head)[index];
  if (index >= kWordBytes) return;
  const long long tail = head + words * kWordBytes + index;
  if (index < head) to[index] = from[index];
  if (tail < bytes) to[tail] = from[tail];
}

// The names end in the bytes that a thread moves at once.
#define KERNEL(function, Type, width)                                                                    \
  extern "C" __global__ void fusescope_##function##_##width(char* to, const char* from, long long bytes) { \
    function<Type>(to, from, bytes);                                                                     \
  }

KERNEL(copy_elements, short, 2)
KERNEL(copy_elements, int, 4)
KERNEL(copy_elements, long long, 8)
KERNEL(copy_words, short, 2)
KERNEL(copy_words, int, 4)
KERNEL(copy_words, long long, 8)
KERNEL(copy_words, int4, 16)
