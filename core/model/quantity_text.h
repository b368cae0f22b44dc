#pragma once

#include <string>
#include <vector>

// Figures as people read them.
namespace fusescope {

// To about three digits: "1.25", "85.0" or "1250".
[[nodiscard]] std::string rounded_text(double value);
// "850.0 us", "1.25 ms" or "3.10 s".
[[nodiscard]] std::string time_text(double us);
// "512 B" or "1.5 MB".
[[nodiscard]] std::string bytes_text(double bytes);
// Counts repeated items: "add x2, mul".
[[nodiscard]] std::string list_text(const std::vector<std::string>& items);

}  // namespace fusescope
