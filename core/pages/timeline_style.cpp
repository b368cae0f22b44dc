#include "core/pages/timeline_style.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/pages/colors.h"
#include "core/pages/plot_parts.h"

namespace fusescope {

std::string_view span_color(const SpanName& name) {
  if (name.kind == LaneKind::kIdle) return cause_color(name.cause);
  if (name.kind == LaneKind::kPhases) return phase_color(name.phase);
  if (name.kind == LaneKind::kWork) return work_color(name.work_kind);
  if (name.kind == LaneKind::kSteps) return kGrey;
  // Without digits, so that the layers of a model look alike.
  std::size_t hash = 0;
  for (const unsigned char c : name.text) hash = c >= '0' && c <= '9' ? hash : 31 * hash + c;
  return kPalette.at(hash % kPalette.size());
}

std::vector<PlotMark> ruler_ticks(const TimeRange& range, double pixels) {
  constexpr double kTickPixels = 110;
  std::vector<PlotMark> ticks;
  if (range.ns() <= 0 || pixels <= 0) return ticks;
  const double step_ns = round_step(std::max(1.0, range.ns() * kTickPixels / pixels));
  const auto [unit_ns, unit] = range.to_ns >= 1e9   ? std::pair(1e9, "s")
                               : range.to_ns >= 1e6 ? std::pair(1e6, "ms")
                                                    : std::pair(1e3, "us");
  const int digits = std::max(0, static_cast<int>(std::ceil(std::log10(unit_ns / step_ns) - 1e-9)));
  for (auto count = std::llround(std::ceil(range.from_ns / step_ns));
       static_cast<double>(count) * step_ns <= range.to_ns; ++count) {
    const double at_ns = static_cast<double>(count) * step_ns;
    ticks.push_back({at_ns, fmt::format("{:.{}f} {}", at_ns / unit_ns, digits, unit)});
  }
  return ticks;
}

std::vector<Cause> causes_in(const Timeline& timeline) {
  std::set<Cause> causes;
  for (const auto& process : timeline.processes) {
    for (const IdleGap& gap : process->gaps) causes.insert(gap.host.cause);
  }
  return {causes.begin(), causes.end()};
}

}  // namespace fusescope
