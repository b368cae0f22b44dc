#include "core/model/quantity_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fusescope {

std::string rounded_text(double value) {
  return fmt::format("{:.{}f}", value, std::abs(value) < 10 ? 2 : std::abs(value) < 1000 ? 1 : 0);
}

std::string time_text(double us) {
  if (std::abs(us) < 1000) return rounded_text(us) + " us";
  return std::abs(us) < 1e6 ? rounded_text(us / 1e3) + " ms" : rounded_text(us / 1e6) + " s";
}

std::string bytes_text(double bytes) {
  for (const auto& [scale, suffix] : {std::pair{1e9, "GB"}, {1e6, "MB"}, {1e3, "kB"}}) {
    if (bytes >= scale) return fmt::format("{:.1f} {}", bytes / scale, suffix);
  }
  return fmt::format("{:.0f} B", bytes);
}

std::string list_text(const std::vector<std::string>& items) {
  std::vector<std::string> parts;
  for (auto item = items.begin(); item != items.end(); ++item) {
    if (std::find(items.begin(), item, *item) != item) continue;
    const auto count = std::count(item, items.end(), *item);
    parts.push_back(count == 1 ? *item : fmt::format("{} x{}", *item, count));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace fusescope
