#pragma once

#include <span>
#include <vector>

#include "core/model/real_step.h"
#include "core/stats/quantile.h"

namespace fusescope {

// The parts of one or more steps in a row.
struct JobSpan {
  std::vector<JobPart> parts;
  double steps = 0;   // Of the job's leading activity
  double own_ns = 0;  // The work of those steps themselves

  [[nodiscard]] std::int64_t first_step() const { return parts.front().first_step; }
  [[nodiscard]] std::int64_t last_step() const { return parts.front().last_step; }
  [[nodiscard]] double time_ns() const;
  // The costliest part that is not in every step.
  [[nodiscard]] const JobPart* main_extra() const;
};

struct JobCost {
  double ns = 0;     // Per step
  double count = 0;  // In all
  std::optional<SourceLine> source;
};

struct Growth {
  double first_ns = 0;  // Of a step's own work
  double last_ns = 0;
  double cost_ns = 0;  // Per step
};

struct JobFigures {
  Activity leading = Activity::kTrain;  // Whose steps count
  std::vector<JobSpan> spans;           // After warm-up, as is all below
  double warm_up_ns = 0;
  double steps = 0;
  double mean_step_ns = 0;
  std::optional<Interval> mean_range_ns;  // Holds the mean of a longer job with 95% confidence
  std::optional<Growth> growth;
  bool still_speeds_up = false;
  std::optional<double> samples_per_s;
  std::optional<double> tokens_per_s;
  std::optional<double> first_token_ns;

  [[nodiscard]] std::int64_t first_step() const { return spans.front().first_step(); }
  [[nodiscard]] std::int64_t last_step() const { return spans.back().last_step(); }
  // Its source is the costliest. Without occasions, it is of all.
  [[nodiscard]] JobCost cost_of(Activity activity, std::initializer_list<Occasion> occasions = {}) const;
  // Those that take half as long again as their steps' own work, for a known reason.
  [[nodiscard]] std::vector<const JobSpan*> slow_spans() const;
};

// Empty unless at least two steps were watched after warm-up.
[[nodiscard]] std::optional<JobFigures> job_figures(const RealStep& step);

}  // namespace fusescope
