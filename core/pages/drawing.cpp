#include "core/pages/drawing.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/strings.h"
#include "core/views/plain_text.h"

namespace fusescope {
namespace {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable_lines(text)) {
    if (contains("<>&\"'", std::string_view(&c, 1))) {
      safe += fmt::format("&#{};", static_cast<int>(c));
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string attribute(std::string_view name, std::string_view value) {
  return value.empty() ? "" : fmt::format(" {}=\"{}\"", name, escaped(value));
}

std::string title_element(const std::string& tip) {
  return tip.empty() ? "" : "<title>" + escaped(tip) + "</title>";
}

std::string path_element(const DrawnPath& path) {
  using Kind = DrawnPath::Kind;
  std::string steps;
  for (const DrawnPoint& point : path.points) {
    const bool starts_curves = path.kind == Kind::kSpline && &point == path.points.data() + 1;
    steps += fmt::format("{}{:.1f},{:.1f}",
                         steps.empty()   ? "M"
                         : starts_curves ? "C"
                                         : " ",
                         point.x, point.y);
  }
  if (path.kind == Kind::kArea || path.kind == Kind::kOutline) steps += 'z';
  const std::string_view color = path.color.empty() ? "currentColor" : path.color;
  std::string style =
      path.kind == Kind::kArea ? attribute("fill", color) : attribute("stroke", color) + " fill=\"none\"";
  if (path.width != 1) style += fmt::format(" stroke-width=\"{}\"", path.width);
  if (path.opacity != 1) style += fmt::format(" opacity=\"{}\"", path.opacity);
  style += attribute("stroke-dasharray", fmt::format("{}", fmt::join(path.dashes, " "))) +
           attribute("data-group", path.group);
  return fmt::format("<path d=\"{}\"{}{}\n", steps, style,
                     path.tip.empty() ? "/>" : ">" + title_element(path.tip) + "</path>");
}

std::string text_element(const DrawnText& text) {
  constexpr std::array kAnchors{"", "middle", "end"};
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}{}>{}</text>\n", text.at.x, text.at.y,
                     attribute("text-anchor", kAnchors.at(static_cast<std::size_t>(text.anchor))),
                     attribute("data-toggles", text.toggles), escaped(text.text));
}

std::string box_element(const DrawnBox& box) {
  std::string svg = fmt::format(
      R"(<g{}{}>{}<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{c}" fill-opacity="{o}" stroke="{c}"/>)",
      attribute("data-key", box.key), attribute("data-tags", joined(box.tags, " ")), title_element(box.tip),
      box.corner.x, box.corner.y, box.width, box.height, fmt::arg("c", box.color),
      fmt::arg("o", kBoxOpacity));
  double y =
      box.corner.y + (box.height - kLinePixels * static_cast<double>(box.lines.size())) / 2 - kBoxPadding;
  for (const std::string& line : box.lines) {
    y += kLinePixels;
    if (!line.empty()) svg += text_element({{box.corner.x + kBoxPadding, y}, line});
  }
  return svg + "</g>\n";
}

}  // namespace

double text_width(std::string_view text) { return kCharacterPixels * static_cast<double>(text.size()); }

std::string fitted(std::string_view text, double width) {
  constexpr double kFewestCharacters = 6;
  if (text_width(text) <= width) return std::string(text);
  return width < kFewestCharacters * kCharacterPixels
             ? ""
             : shortened(text, static_cast<std::size_t>(width / kCharacterPixels));
}

std::string drawing_svg(const Drawing& drawing) {
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="drawing" role="img"{0} width="{1:.0f}" height="{2:.0f}" viewBox="0 0 {1:.0f} {2:.0f}" )"
      R"(font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="{3}" color="#1c2024" fill="currentColor">)"
      R"(<rect class="paper" width="{1:.0f}" height="{2:.0f}" fill="#fff"/>)",
      attribute("aria-label", drawing.title), drawing.width, drawing.height, kFontPixels);
  for (const DrawnPath& path : drawing.paths) svg += path_element(path);
  for (const DrawnBox& box : drawing.boxes) svg += box_element(box);
  for (const DrawnText& text : drawing.texts) svg += text_element(text);
  return svg + "</svg>\n";
}

}  // namespace fusescope
