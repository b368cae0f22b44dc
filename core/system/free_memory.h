#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fusescope {

// What this process can still allocate on the host without swapping, and without passing the limit of any
// control group that it is in. Empty if the system does not say. `root` is where /proc and /sys are.
[[nodiscard]] std::optional<std::int64_t> free_host_bytes(const std::filesystem::path& root = "/");

}  // namespace fusescope
