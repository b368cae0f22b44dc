#pragma once

#include <cstdint>
#include <string>

namespace fusescope {

struct SourceLine {
  std::string file;
  std::int64_t line = 0;
  std::string text;

  bool operator==(const SourceLine&) const = default;
};

}  // namespace fusescope
