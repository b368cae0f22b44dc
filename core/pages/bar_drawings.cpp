#include "core/pages/bar_drawings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/model/strings.h"
#include "core/pages/colors.h"
#include "core/regions/compare/region_name.h"
#include "core/views/table.h"
#include "core/views/wording.h"

namespace fusescope {
namespace {

using Kind = DrawnPath::Kind;
using Anchor = DrawnText::Anchor;

constexpr double kMarginPixels = 6;
constexpr double kRowPixels = 19;
constexpr double kBarPixels = 38;

// Names repeat, so the start of the id always follows.
std::string region_label(const Region& region, const std::string& name, double width) {
  const std::string id = " " + region.id.substr(0, 6);
  return fitted(name, width - text_width(id)) + id;
}

}  // namespace

Drawing phases_drawing(const RealStep& step, double width) {
  constexpr double kStripPixels = 6;
  constexpr double kKeyPixels = 10;
  if (step.step_ns() <= 0) return {};
  Drawing drawing{"The phases of the step", width, kMarginPixels + kBarPixels + kStripPixels + 2};
  Legend legend(drawing);
  const auto add_strip = [&](DrawnPoint at, double length) {
    drawing.paths.push_back({DrawnPath::Kind::kLine, {at, {at.x + length, at.y}}, "", 0.7, kStripPixels - 2});
  };
  const std::string idle_name = step.is_on_cpu() ? "no op works" : "GPU idle";
  const double pixels_per_ns = (width - 2 * kMarginPixels) / step.step_ns();
  double x = kMarginPixels;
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
      add_strip({x, kMarginPixels + kBarPixels + kStripPixels - 1}, idle_ns * pixels_per_ns);
    }
    const auto whole = [&](const std::string& text) {
      return text_width(text) + 2 * kBoxPadding <= bar ? text : "";
    };
    drawing.boxes.push_back({{x, kMarginPixels},
                             bar,
                             kBarPixels,
                             phase_color(phase.phase),
                             {whole(name), whole(time)},
                             tip,
                             &phase - step.phases.data()});
    legend.add_color(share, phase_color(phase.phase), tip);
    x += bar;
  }
  if (!drawing.paths.empty()) add_strip(legend.add(idle_name, kKeyPixels), kKeyPixels);
  return drawing;
}

Drawing steps_drawing(const std::vector<StepFigures>& steps, double width) {
  Drawing drawing{"The step under each provider", width, kMarginPixels};
  double longest_us = 0;
  double label_width = text_width("000.0 ms");
  for (const StepFigures& step : steps) {
    longest_us = std::max(longest_us, step.sum_us);
    label_width = std::min(std::max(label_width, text_width(step.title)), width / 3);
  }
  if (longest_us <= 0) return {};
  const double left = label_width + 3 * kMarginPixels;
  for (const StepFigures& step : steps) {
    const double y = drawing.height;
    drawing.texts.push_back({{kMarginPixels, y + kLinePixels}, fitted(step.title, label_width)});
    drawing.texts.push_back(
        {{kMarginPixels, y + 2 * kLinePixels}, step.whole_us ? time_text(*step.whole_us) : "no time"});
    double x = left;
    for (const KindFigures& kind : step.kinds) {
      const double bar = (width - left - kMarginPixels) * kind.device_us / longest_us;
      const std::string time = time_text(kind.device_us);
      const bool fits = text_width(time) + 2 * kBoxPadding <= bar;
      drawing.boxes.push_back({{x, y},
                               bar,
                               kBarPixels,
                               work_color(kind.kind),
                               {fitted(name_of(kind.kind), bar - 2 * kBoxPadding), fits ? time : ""},
                               fmt::format("{} under {}: {}, {:.1f}%", name_of(kind.kind), step.title, time,
                                           100 * kind.device_us / step.sum_us)});
      x += bar;
    }
    drawing.height += kBarPixels + kMarginPixels;
  }
  Legend legend(drawing);
  for (const WorkKind kind : all_values<WorkKind>()) {
    if (std::ranges::any_of(steps, [&](const StepFigures& step) { return step.kind_us(kind) > 0; }))
      legend.add_color(std::string(name_of(kind)), work_color(kind));
  }
  return drawing;
}

std::vector<RatioRow> ratio_rows(std::span<const Comparison> comparisons, std::string_view kind) {
  std::vector<RatioRow> rows;
  for (const Comparison& comparison : comparisons) {
    const auto verdict = kind == kCold ? comparison.verdict : comparison.verdict_in(kind);
    if (verdict && verdict->ratio > 0)
      rows.push_back({&comparison, *verdict, region_name(*comparison.region),
                      static_cast<std::size_t>(&comparison - comparisons.data())});
  }
  return rows;
}

Drawing ratios_drawing(const std::vector<RatioRow>& rows, double width) {
  if (rows.empty()) return {};
  double reach = std::log(1.25);
  for (const RatioRow& row : rows) reach = std::max(reach, 1.1 * std::abs(std::log(*row.verdict.ratio)));
  const double label_width = std::min(48 * kCharacterPixels, 0.55 * width);
  const double half = (width - label_width - text_width("00.00") - 3 * kMarginPixels) / 2;
  const double centre = label_width + kMarginPixels + half;
  const auto x_of = [&](double ratio) {
    return centre + half * (ratio > 0 ? std::clamp(std::log(ratio) / reach, -1.0, 1.0) : -1);
  };
  const Comparison& first = *rows.front().comparison;
  const bool is_one_pair = std::ranges::all_of(
      rows, [&](const RatioRow& row) { return row.comparison->subject == first.subject; });
  Drawing drawing{"Each region's ratio", width, kRowPixels + kMarginPixels};
  drawing.texts = {
      {{centre - kMarginPixels, kLinePixels},
       fitted((is_one_pair ? *first.subject : "subject") + " wins", centre),
       Anchor::kEnd},
      {{centre + kMarginPixels, kLinePixels},
       fitted((is_one_pair ? *first.rival : "rival") + " wins", width - centre - kMarginPixels)}};
  for (const auto& [comparison, verdict, name, position] : rows) {
    const double y = drawing.height;
    const double end = x_of(*verdict.ratio);
    std::string tip = fmt::format("{} ({})\n{}, ratio {:.3f}", name, comparison->region->id,
                                  verdict_text(*comparison, verdict), *verdict.ratio);
    if (const auto interval = verdict.ratio_interval) {
      tip += fmt::format(" ({:.3f} to {:.3f})", interval->low, interval->high);
      const double low = x_of(interval->low);
      const double high = x_of(interval->high);
      const double middle = y + kRowPixels / 2;
      drawing.paths.push_back({Kind::kLine,
                               {{low, middle - 4},
                                {low, middle + 4},
                                {low, middle},
                                {high, middle},
                                {high, middle - 4},
                                {high, middle + 4}}});
    }
    const bool is_firm = is_firm_gap(verdict.word);
    const std::string& winner = verdict.ratio < 1 ? *comparison->subject : *comparison->rival;
    drawing.boxes.push_back({{std::min(centre, end), y + 3},
                             std::abs(end - centre),
                             kRowPixels - 6,
                             is_firm ? style_of(winner, {}).color : kGrey});
    drawing.boxes.push_back({{1, y},
                             width - 2,
                             kRowPixels,
                             "none",
                             {region_label(*comparison->region, name, label_width - kBoxPadding)},
                             tip,
                             position});
    drawing.texts.push_back(
        {{width - kMarginPixels, y + kLinePixels - 2}, fmt::format("{:.2f}", *verdict.ratio), Anchor::kEnd});
    drawing.height += kRowPixels;
  }
  drawing.paths.push_back({Kind::kLine, {{centre, 2}, {centre, drawing.height}}, kGrey});
  drawing.height += kMarginPixels;
  return drawing;
}

Drawing samples_drawing(const Comparison& comparison, std::string_view kind, double width) {
  constexpr double kStripPixels = 26;
  constexpr std::size_t kMostTicks = 150;
  Drawing drawing{"Samples of each provider", width, kMarginPixels};
  const double left = kMarginPixels + text_width("00000.0 us to");
  for (const Measurement* measurement : comparison.measurements) {
    const std::vector<double> samples_ns = measurement->valid_durations_ns(kind);
    if (samples_ns.empty()) continue;
    // Each strip has its own scale, since providers often differ by far more than their samples do.
    const auto [least_ns, most_ns] = std::ranges::minmax(samples_ns);
    const auto x_of = [&, least = least_ns, span = most_ns - least_ns](double ns) {
      return std::lerp(left, width - left, span > 0 ? (ns - least) / span : 0.5);
    };
    const auto at = [&](double share) { return *quantile(samples_ns, share); };
    drawing.texts.push_back(
        {{kMarginPixels, drawing.height + kLinePixels - 3},
         fitted(fmt::format("{}: median {} of {}", measurement->provider, time_text(at(0.5) / 1000),
                            counted(std::ssize(samples_ns), "sample")),
                width)});
    const double y = drawing.height + kLinePixels + 2;
    drawing.boxes.push_back({{x_of(at(0.2)), y},
                             x_of(at(0.8)) - x_of(at(0.2)),
                             kStripPixels - 8,
                             style_of(measurement->provider, {}).color,
                             {},
                             fmt::format("Quantiles 0.2 to 0.8: {} to {}", time_text(at(0.2) / 1000),
                                         time_text(at(0.8) / 1000))});
    for (std::size_t index = 0; index < samples_ns.size(); index += 1 + samples_ns.size() / kMostTicks) {
      drawing.paths.push_back(
          {Kind::kLine,
           {{x_of(samples_ns[index]), y + 4}, {x_of(samples_ns[index]), y + kStripPixels - 12}},
           "",
           0.45});
    }
    drawing.paths.push_back(
        {Kind::kLine, {{x_of(at(0.5)), y - 2}, {x_of(at(0.5)), y + kStripPixels - 6}}, "", 1, 2.5});
    drawing.texts.push_back({{left - kMarginPixels, y + 13}, time_text(least_ns / 1000), Anchor::kEnd});
    drawing.texts.push_back({{width - left + kMarginPixels, y + 13}, time_text(most_ns / 1000)});
    drawing.height = y + kStripPixels;
  }
  return drawing;
}

}  // namespace fusescope
