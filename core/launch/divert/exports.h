#pragma once

#include <dlfcn.h>

// Gives a function with C linkage a name of the C library's. An alias needs no second prototype to agree
// with.
#define FUSESCOPE_REPLACES(symbol, function) asm(".globl " #symbol "\n.set " #symbol ", " #function)

// The function of that name that this library hides.
#define FUSESCOPE_HIDDEN(symbol)                                                                  \
  ([] {                                                                                           \
    static void* found = nullptr;                                                                 \
    if (found == nullptr) found = dlsym(RTLD_NEXT, #symbol);                                      \
    return reinterpret_cast<decltype(&::symbol)>(found); /* NOLINT(bugprone-macro-parentheses) */ \
  }())
