#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Pictures as data, which the app paints and the report writes as SVG. Units are pixels, and y points down.
// Text is in a fixed-width font, so that it can be fitted here. An empty colour is that of text.
namespace fusescope {

inline constexpr double kFontPixels = 12;
inline constexpr double kCharacterPixels = 7.3;
inline constexpr double kLinePixels = 15;
inline constexpr double kBoxPadding = 4;
// Boxes are tinted, so that text on them reads in light and dark themes alike.
inline constexpr double kBoxOpacity = 0.35;

// Okabe and Ito's, which colour-blind readers can tell apart.
inline constexpr std::array<std::string_view, 7> kPalette{"#009e73", "#d55e00", "#0072b2", "#cc79a7",
                                                          "#e69f00", "#56b4e9", "#b8a900"};
inline constexpr std::string_view kGrey = "#888888";

struct DrawnPoint {
  double x = 0;
  double y = 0;
};

struct DrawnBox {
  DrawnPoint corner;
  double width = 0;
  double height = 0;
  std::string_view color;
  std::vector<std::string> lines;  // They fit, as fitted() leaves them.
  std::string tip;
  std::string key;                // Set if it can be selected
  std::vector<std::string> tags;  // Boxes that share one light up together.
};

struct DrawnPath {
  enum class Kind : std::uint8_t { kLine, kSpline, kArea, kOutline };
  Kind kind = Kind::kLine;
  std::vector<DrawnPoint> points;  // A spline has its start, then three for each cubic piece.
  std::string_view color;
  double opacity = 1;
  double width = 1;
  std::vector<double> dashes;
  std::string tip;
  std::string group;  // What a legend entry turns on and off
};

struct DrawnText {
  enum class Anchor : std::uint8_t { kStart, kMiddle, kEnd };
  DrawnPoint at;  // On the baseline
  std::string text;
  Anchor anchor = Anchor::kStart;
  std::string toggles;  // A group
};

struct Drawing {
  std::string title;
  double width = 0;
  double height = 0;
  std::vector<DrawnPath> paths;
  std::vector<DrawnBox> boxes;
  std::vector<DrawnText> texts;
};

[[nodiscard]] double text_width(std::string_view text);
// Cut short to fit, or empty if next to nothing would be left.
[[nodiscard]] std::string fitted(std::string_view text, double width);

// A file of its own, and also an element for a page.
[[nodiscard]] std::string drawing_svg(const Drawing& drawing);

}  // namespace fusescope
