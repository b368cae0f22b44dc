#include "core/cuda/library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "core/model/error.h"

namespace fusescope::cuda {

Library::Library(std::initializer_list<const char*> sonames, const std::string& remedy) {
  for (const int mode : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY}) {
    for (const char* soname : sonames) {
      handle_ = dlopen(soname, mode);
      soname_ = soname;
      if (handle_ != nullptr) return;
    }
  }
  throw MeasureError(fmt::format("Cannot load {}. {}", fmt::join(sonames, " or "), remedy));
}

void* Library::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    throw MeasureError(
        fmt::format("{} is too old: it lacks {}. Upgrade the driver or torch.", soname_, symbol));
  }
  return address;
}

}  // namespace fusescope::cuda
