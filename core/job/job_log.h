#pragma once

#include <deque>
#include <map>
#include <random>
#include <vector>

#include "core/model/job.h"

namespace fusescope {

// As the script's process has seen it.
struct LoggedStep {
  JobPart whole;                    // Its number, time, samples and tokens, and the activity of its own work
  std::vector<JobPart> pauses;      // By the host's clock. On a GPU, queued work may hide them.
  std::optional<SourceLine> stall;  // Where the script was found, if that was mostly outside its model
};

// Shares each step's time out among activities. Its memory does not grow with the number of steps.
class JobLog {
 public:
  void add(LoggedStep step);
  // Of all steps so far.
  [[nodiscard]] std::vector<JobPart> parts() const;
  // An even sample, by rank, of the steps of that activity from `first_step` on that neither evaluated, saved
  // nor compiled. If all did, it is of all.
  [[nodiscard]] std::vector<double> typical_steps_ns(Activity activity, std::int64_t first_step) const;

 private:
  struct Span {
    std::int64_t steps = 0;
    std::vector<JobPart> parts;
  };
  struct Sample {
    std::int64_t seen = 0;
    std::vector<std::pair<std::int64_t, double>> number_and_ns;
  };

  [[nodiscard]] JobLog finished() const;
  void settle_next();
  void keep(const std::vector<JobPart>& parts);
  void sample(const LoggedStep& step, bool is_plain);

  std::deque<LoggedStep> recent_;  // A step is judged by those on both sides of it.
  std::size_t settled_ = 0;        // Of those
  std::vector<Span> spans_;
  std::int64_t steps_per_span_ = 1;
  std::map<std::pair<Activity, bool>, Sample> samples_;
  std::mt19937_64 chance_;
};

}  // namespace fusescope
