#include "core/pages/job_drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/model/quantity_text.h"
#include "core/pages/colors.h"
#include "core/pages/plot_parts.h"
#include "core/views/job_summary.h"

namespace fusescope {
namespace {

constexpr double kLeastJobBarPixels = 4;
constexpr double kJobTopPixels = 22;
constexpr double kJobTickPixels =
    45;  // Between two of the time axis. Those of the steps get three times that.
constexpr double kJobBarOpacity = 0.85;
constexpr double kTallestOverUsual = 12;  // A taller bar is cut, so that the usual ones can still be seen.

// Steps in a row that share a bar.
struct JobBar {
  std::span<const JobSpan> spans;
  std::array<double, kCountOf<Activity>> times_ns{};  // Per step
  double step_ns = 0;
  std::optional<std::size_t> slowest;
};

std::vector<JobBar> bars_of(const JobFigures& job, const std::vector<const JobSpan*>& slow, double pixels) {
  const std::span<const JobSpan> all = job.spans;
  const auto each = static_cast<std::size_t>(
      std::ceil(static_cast<double>(all.size()) * kLeastJobBarPixels / std::max(pixels, kLeastJobBarPixels)));
  std::vector<JobBar> bars;
  for (std::size_t first = 0; first < all.size(); first += each) {
    JobBar& bar = bars.emplace_back(JobBar{all.subspan(first, std::min(each, all.size() - first))});
    double steps = 0;
    for (const JobSpan& span : bar.spans) {
      for (const JobPart& part : span.parts) steps += part.occasion == Occasion::kStep ? part.count : 0;
    }
    for (const JobSpan& span : bar.spans) {
      for (const JobPart& part : span.parts)
        bar.times_ns.at(static_cast<std::size_t>(part.activity)) += part.time_ns / std::max(steps, 1.0);
      bar.step_ns += span.time_ns() / std::max(steps, 1.0);
      const auto place = std::ranges::lower_bound(slow, &span);
      if (place != slow.end() && *place == &span &&
          (!bar.slowest || span.time_ns() > slow[*bar.slowest]->time_ns()))
        bar.slowest = place - slow.begin();
    }
  }
  return bars;
}

std::string bar_tip(const JobBar& bar, const std::vector<const JobSpan*>& slow) {
  const std::int64_t first = bar.spans.front().first_step();
  const std::int64_t last = bar.spans.back().last_step();
  std::string tip = first == last ? fmt::format("Step {}: {}", first, ns_text(bar.step_ns))
                                  : fmt::format("Steps {} to {}: {} each", first, last, ns_text(bar.step_ns));
  if (!bar.slowest) return tip;
  const JobPart& cause = *slow[*bar.slowest]->main_extra();
  return tip + fmt::format("\n{} for {}", ns_text(cause.time_ns), cause_text(cause));
}

}  // namespace

Drawing job_drawing(const JobFigures& job, double width, double height) {
  using Anchor = DrawnText::Anchor;
  const double left = text_width("000.0 ms") + 3 * kBoxPadding;
  const double right = width - 3 * kCharacterPixels;
  const double bottom = height - 2 * kLinePixels - kJobTopPixels;
  const std::vector<const JobSpan*> slow = job.slow_spans();
  const std::vector<JobBar> bars = bars_of(job, slow, right - left);
  std::vector<double> steps_ns;
  steps_ns.reserve(bars.size());
  for (const JobBar& bar : bars) steps_ns.push_back(bar.step_ns);
  const double tallest_ns = std::ranges::max(steps_ns);
  const double usual_top_ns = std::max(kTallestOverUsual * *median(steps_ns), job.mean_step_ns);
  const double top_ns = tallest_ns > 2 * usual_top_ns ? usual_top_ns : tallest_ns;
  const auto y_of = [&](double ns) { return std::lerp(bottom, kJobTopPixels, std::min(ns / top_ns, 1.0)); };
  const auto steps = static_cast<double>(job.last_step() + 1 - job.first_step());
  const auto x_of = [&](double step) {
    return std::lerp(left, right, (step - static_cast<double>(job.first_step())) / steps);
  };

  Drawing drawing{"The time of each step, by activity", width, bottom + kLinePixels + kBoxPadding};
  const double tick_ns = round_step(top_ns * kJobTickPixels / (bottom - kJobTopPixels));
  for (int tick = 0; tick * tick_ns <= top_ns; ++tick) {
    const double y = y_of(tick * tick_ns);
    drawing.paths.push_back({DrawnPath::Kind::kLine, {{left, y}, {right, y}}, kGrey, 0.3});
    drawing.texts.push_back(
        {{left - kBoxPadding, y + 4}, tick == 0 ? "0" : ns_text(tick * tick_ns), Anchor::kEnd});
  }
  const auto tick_steps =
      std::llround(round_step(std::max(1.0, 3 * kJobTickPixels * steps / (right - left))));
  for (auto step = (job.first_step() + tick_steps - 1) / tick_steps * tick_steps; step <= job.last_step();
       step += tick_steps) {
    drawing.texts.push_back({{x_of(static_cast<double>(step) + 0.5), bottom + kLinePixels},
                             std::to_string(step),
                             Anchor::kMiddle});
  }
  const std::string caption = "Time per step, by its number. Steps that were traced in depth are left out.";
  drawing.texts.push_back(
      {{left, kLinePixels - 2},
       fitted(caption + (tallest_ns > top_ns ? " The tallest bars are cut." : ""), right - left)});

  for (const JobBar& bar : bars) {
    const double x = x_of(static_cast<double>(bar.spans.front().first_step()));
    const double bar_width = x_of(static_cast<double>(bar.spans.back().last_step() + 1)) - x;
    double below_ns = 0;
    for (const Activity activity :
         {job.leading, Activity::kLoad, Activity::kGc, Activity::kPrefill, Activity::kCompile,
          Activity::kSave, Activity::kEvaluate, Activity::kOther}) {
      if (activity == job.leading && below_ns > 0) continue;
      const double above_ns = below_ns + bar.times_ns.at(static_cast<std::size_t>(activity));
      if (y_of(below_ns) - y_of(above_ns) >= 1) {
        drawing.boxes.push_back({.corner = {x, y_of(above_ns)},
                                 .width = bar_width,
                                 .height = y_of(below_ns) - y_of(above_ns),
                                 .color = activity_color(activity),
                                 .tip = bar_tip(bar, slow),
                                 .row = bar.slowest,
                                 .opacity = kJobBarOpacity});
      }
      below_ns = above_ns;
    }
  }
  const double mean_y = y_of(job.mean_step_ns);
  drawing.paths.push_back({DrawnPath::Kind::kLine, {{left, mean_y}, {right, mean_y}}, "", 1, 1, {5, 3}});

  Legend legend(drawing);
  for (const Activity activity : all_values<Activity>()) {
    const double percent = 100 * job.cost_of(activity).ns / job.mean_step_ns;
    if (percent >= 0.5)
      legend.add_color(fmt::format("{} {:.0f}%", name_of(activity), percent), activity_color(activity));
  }
  constexpr double kKeyPixels = 16;
  const DrawnPoint key = legend.add("mean", kKeyPixels);
  drawing.paths.push_back({DrawnPath::Kind::kLine, {key, {key.x + kKeyPixels, key.y}}, "", 1, 1, {5, 3}});
  return drawing;
}

}  // namespace fusescope
