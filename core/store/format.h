#pragma once

namespace fusescope {

inline constexpr int kApplicationId = 0x46555345;  // "FUSE", in SQLite's file header
inline constexpr int kFormatVersion = 3;
inline constexpr int kBusyTimeoutMs = 10'000;  // A run can be read while it is recorded.

}  // namespace fusescope
