#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/regions/record/options.h"

namespace fusescope {

struct Task {
  enum class Kind { kCompile, kMeasure };
  Kind kind = Kind::kCompile;
  int worker = 0;
  std::string region;
  std::vector<std::string> providers;
};

// Decides which worker does what. Regions compile side by side, even during capture. Each is then measured
// by the worker that compiled it, while nothing else runs.
class Schedule {
 public:
  void add(std::string region, std::vector<std::string> providers);

  [[nodiscard]] std::optional<Task> next_compile(int idle_worker);
  // Empty while any task runs.
  [[nodiscard]] std::optional<Task> next_measurement();
  void finish_task(int worker);
  // The provider has its row, good or bad, and is not tried again.
  void settle(const std::string& region, const std::string& provider);
  // The region is not to be measured after all.
  void drop(const std::string& region);
  // What the worker held must be compiled again.
  void lose(int worker);

  [[nodiscard]] bool has_unclaimed() const { return any(State::kWaiting); }
  [[nodiscard]] bool finished() const;
  [[nodiscard]] Progress progress() const;

 private:
  enum class State { kWaiting, kCompiling, kCompiled, kMeasuring, kDone };
  struct Job {
    std::string region;
    std::vector<std::string> providers;
    State state = State::kWaiting;
    int worker = -1;
  };

  [[nodiscard]] bool any(State state) const;

  std::vector<Job> jobs_;
};

}  // namespace fusescope
