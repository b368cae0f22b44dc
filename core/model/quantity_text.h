#pragma once

#include <optional>
#include <string>
#include <vector>

// Figures as people read them.
namespace fusescope {

[[nodiscard]] inline std::optional<double> to_us(std::optional<double> ns) {
  return ns ? std::optional(*ns / 1000) : std::nullopt;
}

// To about three digits: "1.25", "85.0" or "1250".
[[nodiscard]] std::string rounded_text(double value);
// "850.0 us", "1.25 ms" or "3.10 s".
[[nodiscard]] std::string time_text(double us);
[[nodiscard]] inline std::string ns_text(double ns) { return time_text(ns / 1000); }
// "512 B" or "1.5 MB".
[[nodiscard]] std::string bytes_text(double bytes);
// Counts repeated items: "add x2, mul".
[[nodiscard]] std::string list_text(const std::vector<std::string>& items);

}  // namespace fusescope
