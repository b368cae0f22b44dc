#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/layout.h"

// Tensors and expressions as nvFuser of any age prints them.
namespace fusescope {

struct DumpTensor {
  std::string name;                  // "T12"
  std::string dtype;                 // Empty before September 2024, unless it follows the tensor
  std::vector<std::string> extents;  // As printed, without reduced axes. An expanded axis has extent 1.
};

struct DumpExpression {
  std::vector<DumpTensor> results;
  std::vector<DumpTensor> operands;
  std::string op;  // "slice", "Set.Permute", "mul", "sum", "cast"
  std::string text;
};

using Symbols = std::map<std::string, std::int64_t>;

[[nodiscard]] std::vector<DumpTensor> tensors_in(std::string_view text);
[[nodiscard]] DumpExpression expression_of(std::string_view text);

// The value of an extent such as "( __to_index(( 0 + 32 )) ) + i0". Empty if it has an unknown name.
[[nodiscard]] std::optional<std::int64_t> evaluate_extent(std::string_view extent, const Symbols& symbols);

// Empty unless the dtype and every extent are known.
[[nodiscard]] std::optional<TensorLayout> dense_layout(const DumpTensor& tensor, const Symbols& symbols);

// What the symbolic extents of a fusion's tensor inputs stand for.
[[nodiscard]] Symbols bind_symbols(const std::vector<DumpTensor>& inputs,
                                   const std::vector<TensorLayout>& arguments);

}  // namespace fusescope
