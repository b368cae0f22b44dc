#include "core/pages/phase_drawing.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/quantity_text.h"
#include "core/pages/colors.h"

namespace fusescope {

Drawing phases_drawing(const RealStep& step, double width) {
  constexpr double kEdgePixels = 6;
  constexpr double kBarPixels = 38;
  constexpr double kStripPixels = 6;
  constexpr double kKeyPixels = 10;
  if (step.step_ns() <= 0) return {};
  Drawing drawing{"The phases of the step", width};
  DrawnPoint key{kEdgePixels, kEdgePixels + kBarPixels + kStripPixels + kLinePixels + kEdgePixels};
  const auto add_key = [&](const std::string& text) {
    const double key_width = kKeyPixels + kBoxPadding + text_width(text);
    if (key.x + key_width > width) key = {kEdgePixels, key.y + kLinePixels};
    drawing.texts.push_back({{key.x + kKeyPixels + kBoxPadding, key.y}, text});
    key.x += key_width + 3 * kCharacterPixels;
    return DrawnPoint{key.x - key_width - 3 * kCharacterPixels, key.y - kKeyPixels + 1};
  };
  const auto add_strip = [&](DrawnPoint at, double length) {
    drawing.paths.push_back({DrawnPath::Kind::kLine, {at, {at.x + length, at.y}}, "", 0.7, kStripPixels - 2});
  };
  const std::string idle_name = step.is_on_cpu() ? "no op works" : "GPU idle";
  const double pixels_per_ns = (width - 2 * kEdgePixels) / step.step_ns();
  double x = kEdgePixels;
  for (const PhaseTotal& phase : step.phases) {
    if (phase.time_ns <= 0) continue;
    const double bar = phase.time_ns * pixels_per_ns;
    const std::string name(name_of(phase.phase));
    const std::string time = time_text(phase.time_ns / 1e3);
    const std::string share = fmt::format("{} {:.0f}%", name, 100 * phase.time_ns / step.step_ns());
    std::string tip = fmt::format("{}: {}", share, time);
    if (phase.device_ns) {
      const double idle_ns = std::clamp(phase.time_ns - *phase.device_ns, 0.0, phase.time_ns);
      tip += fmt::format("\n{}: {}", idle_name, time_text(idle_ns / 1e3));
      add_strip({x, kEdgePixels + kBarPixels + kStripPixels - 1}, idle_ns * pixels_per_ns);
    }
    const auto whole = [&](const std::string& text) {
      return text_width(text) + 2 * kBoxPadding <= bar ? text : "";
    };
    drawing.boxes.push_back(
        {{x, kEdgePixels}, bar, kBarPixels, phase_color(phase.phase), {whole(name), whole(time)}, tip, name});
    drawing.boxes.push_back({add_key(share), kKeyPixels, kKeyPixels, phase_color(phase.phase), {}, tip});
    x += bar;
  }
  if (!drawing.paths.empty()) {
    const DrawnPoint corner = add_key(idle_name);
    add_strip({corner.x, corner.y + kKeyPixels / 2}, kKeyPixels);
  }
  drawing.height = key.y + kEdgePixels;
  return drawing;
}

}  // namespace fusescope
