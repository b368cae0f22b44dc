#include "core/launch/message_reader.h"

#include <unistd.h>

#include <array>

namespace fusescope {

std::vector<Json> MessageReader::read_available() {
  std::array<char, 65536> chunk{};
  for (ssize_t count = 0; (count = read(descriptor_, chunk.data(), chunk.size())) > 0;) {
    pending_.append(chunk.data(), static_cast<std::size_t>(count));
  }
  std::vector<Json> messages;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = pending_.find('\n', start)) != std::string::npos; start = end + 1) {
    messages.push_back(Json::parse(std::string_view(pending_).substr(start, end - start)));
  }
  pending_.erase(0, start);
  return messages;
}

}  // namespace fusescope
