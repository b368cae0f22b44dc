#include "core/pages/drawing.h"

#include "core/model/strings.h"

namespace fusescope {

std::vector<DrawnPoint> DrawnBox::outline() const {
  const auto at = [this](double x, double y) {
    return DrawnPoint{corner.x + x * width, corner.y + y * height};
  };
  if (shape == Shape::kTriangle) return {at(0.5, -0.1), at(1.1, 0.9), at(-0.1, 0.9)};
  if (shape == Shape::kDiamond) return {at(0.5, -0.15), at(1.15, 0.5), at(0.5, 1.15), at(-0.15, 0.5)};
  return {at(0, 0), at(1, 0), at(1, 1), at(0, 1)};
}

DrawnPoint DrawnBox::baseline_of(std::size_t line) const {
  const double below_middle = static_cast<double>(line + 1) - static_cast<double>(lines.size()) / 2;
  return {corner.x + kBoxPadding, corner.y + height / 2 + kLinePixels * below_middle - kBoxPadding};
}

double text_width(std::string_view text) { return kCharacterPixels * static_cast<double>(text.size()); }

std::string fitted(std::string_view text, double width) {
  constexpr double kFewestCharacters = 6;
  if (text_width(text) <= width) return std::string(text);
  return width < kFewestCharacters * kCharacterPixels
             ? ""
             : shortened(text, static_cast<std::size_t>(width / kCharacterPixels));
}

DrawnPoint Legend::add(const std::string& text, double swatch_pixels, const std::string& tip) {
  constexpr double kEntryPixels = kLinePixels + 3;
  const double width = swatch_pixels + kBoxPadding + text_width(text);
  if (x_ + width > drawing_.width) {
    x_ = 6;
    drawing_.height += kEntryPixels;
  }
  const DrawnPoint start{x_, drawing_.height - kEntryPixels / 2};
  drawing_.texts.push_back({{x_ + swatch_pixels + kBoxPadding, start.y + 4}, text});
  drawing_.boxes.push_back({{x_, drawing_.height - kEntryPixels}, width, kEntryPixels, "none", {}, tip});
  x_ += width + 2 * kCharacterPixels;
  return start;
}

void Legend::add_color(const std::string& text, std::string_view color, const std::string& tip) {
  constexpr double kSwatchPixels = 10;
  const DrawnPoint at = add(text, kSwatchPixels, tip);
  drawing_.boxes.push_back({{at.x, at.y - kSwatchPixels / 2}, kSwatchPixels, kSwatchPixels, color, {}, tip});
}

}  // namespace fusescope
