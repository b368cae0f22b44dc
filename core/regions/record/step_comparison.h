#pragma once

#include <deque>
#include <list>

#include "core/launch/tracing.h"
#include "core/regions/record/options.h"

namespace fusescope {

// Times the script's own loop as it is, and then under each other compiler. Each gets a start of its own,
// since a profiler leaves a process's launches slower.
class StepComparison {
 public:
  // Makes the first start, and waits for it.
  StepComparison(const RecordOptions& options, const RecordObserver& observer);

  // Starts all the others, if the cores and the memory allow them to compile beside the capture.
  void start_side_by_side();
  // Starts the next, unless one is running. Nothing else may run then.
  void start_alone();
  void poll();

  [[nodiscard]] bool has_real_step() const { return has_real_step_; }
  [[nodiscard]] bool finished() const { return waiting_.empty() && running_.empty(); }
  [[nodiscard]] std::vector<WatchedScript*> running();
  [[nodiscard]] Run take_news() { return std::exchange(news_, {}); }

 private:
  struct Wanted {
    std::string provider;
    bool gives_step = true;
    bool gives_graphs = false;
  };
  struct Running {
    Wanted wanted;
    bool is_alone;
    std::unique_ptr<TracedStart> start;
  };

  void plan_starts(const Run& own, const Json& report);
  void start(bool is_alone);
  void take(const Running& ended);

  RecordOptions options_;
  const RecordObserver& observer_;
  std::deque<Wanted> waiting_;
  std::list<Running> running_;
  std::optional<std::int64_t> script_steps_;
  bool has_room_ = false;
  bool has_real_step_ = false;
  Run news_;
};

}  // namespace fusescope
