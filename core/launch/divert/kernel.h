#pragma once

#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <type_traits>

// System calls that the filter lets pass. They return -errno, and leave errno alone.
namespace fusescope::divert {

using Arguments = std::array<long, 6>;

// The filter knows these by a sixth argument that is the call's own address. A fixed number could be left
// in its register, and be taken for that of a later call.
inline long call_past_filter(long number, const Arguments& arguments) {
#ifdef __x86_64__
  register long fourth asm("r10") = arguments[3];
  register long fifth asm("r8") = arguments[4];
  asm volatile("lea 1f(%%rip), %%r9\n syscall\n 1:"
               : "+a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth)
               : "rcx", "r9", "r11", "memory");
  return number;
#else
  register long which asm("x8") = number;
  register long first asm("x0") = arguments[0];
  register long second asm("x1") = arguments[1];
  register long third asm("x2") = arguments[2];
  register long fourth asm("x3") = arguments[3];
  register long fifth asm("x4") = arguments[4];
  asm volatile("adr x5, 1f\n svc 0\n 1:"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth)
               : "x5", "memory");
  return first;
#endif
}

// With all six arguments, and subject to the filter.
inline long call_plainly(long number, const Arguments& arguments) {
#ifdef __x86_64__
  register long fourth asm("r10") = arguments[3];
  register long fifth asm("r8") = arguments[4];
  register long sixth asm("r9") = arguments[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
#else
  register long which asm("x8") = number;
  register long first asm("x0") = arguments[0];
  register long second asm("x1") = arguments[1];
  register long third asm("x2") = arguments[2];
  register long fourth asm("x3") = arguments[3];
  register long fifth asm("x4") = arguments[4];
  register long sixth asm("x5") = arguments[5];
  asm volatile("svc 0"
               : "+r"(first)
               : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
#endif
}

template <typename T>
long word(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    return static_cast<long>(value);
  } else if constexpr (requires { value.c_str(); }) {
    return reinterpret_cast<long>(value.c_str());
  } else {
    return reinterpret_cast<long>(value);
  }
}

template <typename T>
T* pointer(long value) {
  return reinterpret_cast<T*>(value);  // NOLINT(performance-no-int-to-ptr): it came from a register
}

template <typename... Values>
long kernel(long number, const Values&... values) {
  return call_past_filter(number, {word(values)...});
}

[[nodiscard]] inline bool has_failed(long result) { return result < 0 && result > -4096; }

// As the C library reports it.
inline long with_errno(long result) {
  if (!has_failed(result)) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// The result of an open, which is closed with this object.
class Opened {
 public:
  explicit Opened(long result) : result_(result) {}
  ~Opened() {
    if (result_ >= 0) kernel(SYS_close, result_);
  }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;

  [[nodiscard]] long get() const { return result_; }
  [[nodiscard]] bool failed() const { return result_ < 0; }

 private:
  long result_;
};

}  // namespace fusescope::divert
