#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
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

enum class Shape : std::uint8_t { kCircle, kSquare, kTriangle, kDiamond };

// Whatever can be pointed at: a bar, a node, a plot's marker or a legend's entry.
struct DrawnBox {
  DrawnPoint corner;
  double width = 0;
  double height = 0;
  std::string_view color;
  std::vector<std::string> lines;  // They fit, as fitted() leaves them.
  std::string tip;
  std::optional<std::size_t> row;   // What a click chooses
  std::vector<std::size_t> lit_by;  // Other rows whose choice lights it
  Shape shape = Shape::kSquare;
  double opacity = kBoxOpacity;
  std::optional<std::size_t> series;   // It is hidden with that.
  std::optional<std::size_t> toggles;  // The series that a click hides or shows

  // Of any shape but a circle.
  [[nodiscard]] std::vector<DrawnPoint> outline() const;
  [[nodiscard]] DrawnPoint baseline_of(std::size_t line) const;
};

struct DrawnPath {
  enum class Kind : std::uint8_t { kLine, kSpline, kArea, kOutline };
  Kind kind = Kind::kLine;
  std::vector<DrawnPoint> points;  // A spline has its start, then three for each cubic piece.
  std::string_view color;
  double opacity = 1;
  double width = 1;
  std::vector<double> dashes;
  std::optional<std::size_t> series;
};

struct DrawnText {
  enum class Anchor : std::uint8_t { kStart, kMiddle, kEnd };
  DrawnPoint at;  // On the baseline
  std::string text;
  Anchor anchor = Anchor::kStart;
};

struct Drawing {
  std::string title;
  double width = 0;
  double height = 0;
  std::vector<DrawnPath> paths;
  std::vector<DrawnBox> boxes;
  std::vector<DrawnText> texts;
  std::function<double(double x)> axis_at;  // Set if a range of its x axis can be zoomed in on
};

// What a picture is made for.
struct Canvas {
  double width = 900;
  double height = 400;  // Only plots fill it.
  std::size_t most_rows = SIZE_MAX;
  std::set<std::size_t> hidden_series;
  std::optional<std::pair<double, double>> zoom;  // On the x axis
};

[[nodiscard]] double text_width(std::string_view text);
// Cut short to fit, or empty if next to nothing would be left.
[[nodiscard]] std::string fitted(std::string_view text, double width);

// Adds entries to a legend at the foot of a drawing, which grows by a line when one is full.
class Legend {
 public:
  explicit Legend(Drawing& drawing) : drawing_(drawing), x_(drawing.width) {}

  // Returns the left end of the room that it leaves for a swatch. The entry is the drawing's last box.
  DrawnPoint add(const std::string& text, double swatch_pixels, const std::string& tip = "");
  void add_color(const std::string& text, std::string_view color, const std::string& tip = "");

 private:
  Drawing& drawing_;
  double x_;
};

}  // namespace fusescope
