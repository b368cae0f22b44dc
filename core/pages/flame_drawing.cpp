#include "core/pages/flame_drawing.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

constexpr double kFrameRowPixels = 20;
constexpr double kThinnestPixels = 2;
constexpr double kFlameMarginPixels = 4;

class FlamePainter {
 public:
  FlamePainter(const std::vector<HostRow>& rows, double width)
      : rows_(rows), drawing_{"Flame graph of host time", width} {}

  // Returns the roots of the work that it leaves to other threads.
  std::vector<std::size_t> add_part(const std::string& caption, const std::vector<std::size_t>& roots) {
    double whole_us = 0;
    for (const std::size_t root : roots) whole_us += *rows_[root].total_us;
    if (whole_us <= 0) return {};
    drawing_.texts.push_back({{kFlameMarginPixels, drawing_.height + kLinePixels},
                              fitted(caption + ": " + time_text(whole_us), drawing_.width)});
    const double top = drawing_.height += kFrameRowPixels + kFlameMarginPixels;
    pixels_per_us_ = (drawing_.width - 2 * kFlameMarginPixels) / whole_us;
    forks_.clear();
    double x = kFlameMarginPixels;
    for (const std::size_t root : roots) x += add_scope(root, x, top);
    drawing_.height += kFlameMarginPixels;
    return forks_;
  }

  Drawing take() { return std::move(drawing_); }

 private:
  double add_scope(std::size_t index, double x, double y) {
    const HostRow& row = rows_[index];
    const double width = *row.total_us * pixels_per_us_;
    if (width >= kThinnestPixels) {
      const std::string label = row.scope + " " + time_text(*row.total_us);
      const std::size_t hue = std::hash<std::string_view>{}(
                                  std::string_view(row.scope).substr(0, row.scope.find_first_of(":."))) %
                              kPalette.size();
      drawing_.boxes.push_back({{x, y},
                                width,
                                kFrameRowPixels - 2,
                                kPalette.at(hue),
                                {fitted(label, width - 2 * kBoxPadding)},
                                fmt::format("{}\n{} of its own, entered {}", label, time_text(*row.self_us),
                                            counted(*row.count, "time")),
                                index});
      drawing_.height = std::max(drawing_.height, y + kFrameRowPixels);
    }
    for (std::size_t child = index + 1; child < rows_.size() && rows_[child].depth > row.depth; ++child) {
      if (rows_[child].depth != row.depth + 1) continue;
      if (rows_[child].forks) {
        forks_.push_back(child);
      } else {
        x += add_scope(child, x, y + kFrameRowPixels);
      }
    }
    return width;
  }

  const std::vector<HostRow>& rows_;
  Drawing drawing_;
  double pixels_per_us_ = 0;
  std::vector<std::size_t> forks_;
};

}  // namespace

Drawing flame_drawing(const std::vector<HostRow>& rows, double width, std::optional<std::size_t> root) {
  std::vector<std::size_t> roots;
  std::vector<std::size_t> forks;
  if (root && rows.at(*root).depth > 0) roots = {*root};
  for (std::size_t index = 0; (!root || rows[*root].depth == 0) && index < rows.size(); ++index) {
    if (rows[index].depth == 1) (rows[index].forks ? forks : roots).push_back(index);
  }
  const std::string parallel = "On other threads, summed over them";
  FlamePainter painter(rows, width);
  std::ranges::copy(
      painter.add_part(!roots.empty() && rows[roots.front()].parallel ? parallel : "Elapsed, with tracing on",
                       roots),
      std::back_inserter(forks));
  painter.add_part(parallel, forks);
  return painter.take();
}

}  // namespace fusescope
