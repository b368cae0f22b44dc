#pragma once

#include <string>
#include <vector>

#include "core/model/json.h"

namespace fusescope {

// Reads JSON lines as they arrive in a growing file or on a non-blocking socket.
class MessageReader {
 public:
  explicit MessageReader(int descriptor) : descriptor_(descriptor) {}

  // Never waits. A line that is not yet whole is kept for later.
  [[nodiscard]] std::vector<Json> read_available();

 private:
  int descriptor_;
  std::string pending_;
};

}  // namespace fusescope
