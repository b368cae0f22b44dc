#include "core/pages/colors.h"

#include <algorithm>

#include "core/ops/work_kind.h"
#include "core/pages/drawing.h"

namespace fusescope {

std::string_view work_color(WorkKind kind) {
  const auto index = static_cast<std::size_t>(kind);
  constexpr std::array<std::size_t, 7> kHues{0, 2, 1, 3, 6, 5, 4};
  return index < kHues.size() ? kPalette.at(kHues.at(index)) : kGrey;
}

std::string_view phase_color(Phase phase) {
  constexpr std::array kColors{kPalette[4], kPalette[0], kPalette[2], kPalette[3], kGrey};
  return kColors.at(static_cast<std::size_t>(phase));
}

std::string_view cause_color(Cause cause) {
  constexpr std::string_view kViolet = "#9a7fe0";
  constexpr std::array kColors{kPalette[3], kPalette[4], kPalette[0], kPalette[6], kPalette[2],
                               kViolet,     kPalette[1], kPalette[5], kGrey};
  static_assert(kColors.size() == kCountOf<Cause>);
  return kColors.at(static_cast<std::size_t>(cause));
}

}  // namespace fusescope
