#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusescope {

using Sizes = std::vector<std::int64_t>;

// A strided view of a buffer. Strides and offset count elements.
struct TensorLayout {
  std::string dtype;
  std::int64_t element_bytes = 1;
  Sizes shape;
  Sizes strides;
  std::int64_t offset = 0;
  std::int64_t storage = 0;  // Equal for views of one buffer
  std::string device_type;

  [[nodiscard]] std::int64_t elements() const;
  // As "float32[8, 64] strides [64, 1]".
  [[nodiscard]] std::string text() const;
};

// The exact size of the union of the addresses in views of one buffer.
[[nodiscard]] std::int64_t distinct_bytes(const std::vector<TensorLayout>& views);

}  // namespace fusescope
