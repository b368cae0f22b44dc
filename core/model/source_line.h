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

// As "model.py:12".
[[nodiscard]] inline std::string place_text(const SourceLine& line) {
  return line.file.substr(line.file.rfind('/') + 1) + ":" + std::to_string(line.line);
}

}  // namespace fusescope
