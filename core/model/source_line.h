#pragma once

#include <cstdint>
#include <string>

namespace fusescope {

struct SourceLine {
  std::string file;
  std::int64_t line = 0;
  std::string text;

  auto operator<=>(const SourceLine&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// As "model.py:12", or as "model.py" if the line is 0, for unknown.
[[nodiscard]] inline std::string place_text(const SourceLine& line) {
  return line.file.substr(line.file.rfind('/') + 1) + (line.line > 0 ? ":" + std::to_string(line.line) : "");
}

}  // namespace fusescope
