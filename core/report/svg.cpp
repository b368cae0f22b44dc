#include "core/report/svg.h"

#include <fmt/format.h>

#include "core/model/strings.h"
#include "core/report/markup.h"

namespace fusescope {
namespace {

std::string path_steps(const std::vector<DrawnPoint>& points, DrawnPath::Kind kind) {
  using enum DrawnPath::Kind;
  std::string steps;
  for (std::size_t index = 0; index < points.size(); ++index) {
    const char* step = index == 0 ? "M" : index == 1 && kind == kSpline ? "C" : " ";
    steps += fmt::format("{}{:.1f},{:.1f}", step, points[index].x, points[index].y);
  }
  return kind == kArea || kind == kOutline ? steps + 'z' : steps;
}

Markup path_element(const DrawnPath& path) {
  const std::string_view color = path.color.empty() ? "currentColor" : path.color;
  Markup style =
      markup(path.kind == DrawnPath::Kind::kArea ? R"(fill="{}")" : R"(stroke="{}" fill="none")", color);
  if (path.width != 1) style += markup(R"( stroke-width="{}")", path.width);
  if (path.opacity != 1) style += markup(R"( opacity="{}")", path.opacity);
  style += attribute("stroke-dasharray", fmt::format("{}", fmt::join(path.dashes, " ")));
  return markup("<path d=\"{}\" {}{}/>\n", path_steps(path.points, path.kind), style,
                attribute("data-series", path.series));
}

Markup text_element(const DrawnText& text) {
  constexpr std::array kAnchors{"", "middle", "end"};
  return markup("<text x=\"{:.1f}\" y=\"{:.1f}\"{}>{}</text>\n", text.at.x, text.at.y,
                attribute("text-anchor", kAnchors.at(static_cast<std::size_t>(text.anchor))), text.text);
}

Markup box_element(const DrawnBox& box) {
  constexpr std::size_t kLongestTipBytes = 400;
  Markup svg = markup("<g{}{}{}{}>", attribute("data-row", box.row),
                      attribute("data-lit-by", fmt::format("{}", fmt::join(box.lit_by, " "))),
                      attribute("data-series", box.series), attribute("data-toggles", box.toggles));
  if (!box.tip.empty()) svg += markup("<title>{}</title>", shortened(box.tip, kLongestTipBytes));
  const double radius = box.width / 2;
  svg += box.shape == Shape::kCircle
             ? markup(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}")", box.corner.x + radius,
                      box.corner.y + radius, radius)
             : markup(R"(<path d="{}")", path_steps(box.outline(), DrawnPath::Kind::kArea));
  svg += markup(R"( fill="{0}" fill-opacity="{1}" stroke="{0}"/>)", box.color, box.opacity);
  for (std::size_t line = 0; line < box.lines.size(); ++line) {
    if (!box.lines[line].empty()) svg += text_element({box.baseline_of(line), box.lines[line]});
  }
  return markup("{}</g>\n", svg);
}

}  // namespace

std::string drawing_svg(const Drawing& drawing) {
  Markup svg = markup(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="drawing" role="img"{0} width="{1:.0f}" height="{2:.0f}" viewBox="0 0 {1:.0f} {2:.0f}" )"
      R"(font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="{3}" color="#1c2024" fill="currentColor">)"
      R"(<rect class="paper" width="{1:.0f}" height="{2:.0f}" fill="#fff"/>)",
      attribute("aria-label", drawing.title), drawing.width, drawing.height, kFontPixels);
  for (const DrawnPath& path : drawing.paths) svg += path_element(path);
  for (const DrawnBox& box : drawing.boxes) svg += box_element(box);
  for (const DrawnText& text : drawing.texts) svg += text_element(text);
  return svg.text + "</svg>\n";
}

}  // namespace fusescope
