#pragma once

#include <initializer_list>
#include <string_view>

#include "core/ops/op.h"

namespace fusescope {

// "add" for "aten.add.Tensor", "aten.add_.Tensor" and "ops.add".
[[nodiscard]] std::string_view op_name(std::string_view target);
[[nodiscard]] bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names);

// Library calls, such as matmul, convolution and attention, and anything outside ATen.
[[nodiscard]] bool is_boundary(std::string_view target);

// Whether the op of that name reads only those elements of its first argument that indices choose.
[[nodiscard]] bool is_gather(std::string_view name);

// Whether the op only describes memory that its arguments already hold.
[[nodiscard]] bool is_view(const Op& op, const Layouts& layouts);

[[nodiscard]] bool is_allocation(const Op& op);
// Whether the op does work when it runs eagerly.
[[nodiscard]] bool is_part(const Op& op, const Layouts& layouts);

// The argument at `position` or under `keyword`, or null if the op has neither.
[[nodiscard]] const Json& argument(const Op& op, std::size_t position, const char* keyword);

}  // namespace fusescope
