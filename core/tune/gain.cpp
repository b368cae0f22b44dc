#include "core/tune/gain.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/quantity_text.h"
#include "core/stats/verdict.h"

namespace fusescope {
namespace {

constexpr double kLeastGain = 0.02;
constexpr double kPlainGain = 0.1;
constexpr double kCalmSpread = 0.02;

// A median's interval needs eight steps, and one stray step widens it. A wide gap needs neither.
bool is_faster(const std::vector<double>& own_ns, const std::vector<double>& other_ns) {
  if (own_ns.size() < 2 || other_ns.size() < 2) return false;
  return judge(own_ns, other_ns, kLeastGain * *median(other_ns))->word == Ruling::kFaster ||
         *quantile(own_ns, 0.8) < (1 - kPlainGain) * *quantile(other_ns, 0.2);
}

bool is_calm(const std::vector<double>& steps_ns) {
  return *interquartile_range(steps_ns) <= kCalmSpread * *median(steps_ns);
}

}  // namespace

Gain gain_of(const std::vector<double>& steps_ns, const std::vector<double>& earlier_ns) {
  const double now_ns = *median(steps_ns);
  const double then_ns = *median(earlier_ns);
  Gain gain{then_ns - now_ns, is_faster(steps_ns, earlier_ns), is_faster(earlier_ns, steps_ns)};
  const double share = gain.ns / then_ns;
  gain.needs_repeat = share > kLeastGain &&
                      (!gain.is_firm || (share < kPlainGain && !(is_calm(steps_ns) && is_calm(earlier_ns))));
  gain.text = fmt::format("{} against {}", time_text(now_ns / 1000), time_text(then_ns / 1000));
  return gain;
}

std::string doubt_about(const Gain& gain, bool shared_gpu) {
  if (shared_gpu)
    return "Other programs took the GPU meanwhile, so these times cannot tell whether the plan helps.\n";
  if (gain.is_firm) return "";
  return gain.needs_repeat ? "These times vary too much, so they cannot tell whether the plan helps.\n"
                           : "The plan does not help: leave the script as it is.\n";
}

}  // namespace fusescope
