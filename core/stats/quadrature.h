#pragma once

#include <cmath>

namespace fusescope {

// std::hypot would tie the wheel to glibc 2.35, and RHEL 9 has 2.34.
inline double in_quadrature(double first, double second) {
  return std::sqrt(first * first + second * second);
}

}  // namespace fusescope
