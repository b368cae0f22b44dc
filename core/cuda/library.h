#pragma once

#include <initializer_list>
#include <string>

namespace fusescope::cuda {

// A shared library opened at run time, so that one binary serves machines with and without a GPU.
// It is never closed: CUDA's libraries keep threads and exit handlers.
class Library {
 public:
  // Prefers a copy that the process has loaded already. Throws MeasureError with `remedy` if none opens.
  Library(std::initializer_list<const char*> sonames, const std::string& remedy);

  template <typename Function>
  [[nodiscard]] Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  [[nodiscard]] void* address_of(const char* symbol) const;

  void* handle_ = nullptr;
  std::string soname_;
};

}  // namespace fusescope::cuda

// The extra step expands CUDA's own macros first, which turn cuMemAlloc into cuMemAlloc_v2.
#define FUSESCOPE_SYMBOL(library, function) FUSESCOPE_EXPANDED_SYMBOL(library, function)
#define FUSESCOPE_EXPANDED_SYMBOL(library, function)                          \
  ([] {                                                                       \
    static auto* const found = (library).find<decltype(function)>(#function); \
    return found;                                                             \
  }())
