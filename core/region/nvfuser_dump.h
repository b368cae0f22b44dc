#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/region/layout.h"

// Reads the segments out of what nvFuser prints for a fusion that it has cut.
namespace fusescope {

struct DumpTensor {
  std::string name;  // "T12"
  std::string dtype;
  std::vector<std::string> extents;  // As printed, without reduced axes. An expanded axis has extent 1.
};

struct DumpExpression {
  std::vector<DumpTensor> results;
  std::vector<DumpTensor> operands;
  std::string op;  // "slice", "Set.Permute", or empty for an infix operator
  std::string text;
};

struct DumpSegment {
  std::string id;
  std::string scheduler;
  std::vector<DumpTensor> inputs;
  std::vector<DumpTensor> outputs;
  std::vector<DumpExpression> expressions;
};

struct NvfuserDump {
  std::vector<DumpTensor> inputs;
  std::vector<DumpSegment> segments;  // Producers first. Empty if the fusion is one segment.
};

[[nodiscard]] NvfuserDump parse_nvfuser_dump(std::string_view text);

// The value of an extent such as "( __to_index(( 0 + 32 )) ) + i0". Empty if it has an unknown name.
[[nodiscard]] std::optional<std::int64_t> evaluate_extent(std::string_view extent,
                                                          const std::map<std::string, std::int64_t>& symbols);

}  // namespace fusescope
