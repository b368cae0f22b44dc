#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "core/launch/script.h"
#include "core/launch/workspace.h"
#include "core/model/json.h"
#include "core/model/run.h"
#include "core/record/message_reader.h"
#include "core/record/options.h"
#include "core/region/sizes.h"

namespace fusescope {

// The interpreter and environment in which the user's model runs. Workers start from the same.
struct Interpreter {
  std::string executable;
  Environment environment;
};

// Runs the user's command with the capture hook, and gathers what the hook reports.
class Capture {
 public:
  Capture(const RecordOptions& options, const Workspace& workspace, const RecordObserver& observer);

  // Takes in new messages. Throws MeasureError if the command failed, or ended without a region.
  void poll();

  // Kills the command, and takes in what it had reported until then.
  void interrupt();

  // The script waits to time the whole step until it is told that nothing else runs.
  [[nodiscard]] bool wants_device() const { return wants_device_; }
  void grant_device();

  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] const std::optional<Interpreter>& interpreter() const { return interpreter_; }
  // What the script had left when it first called a model. Known with the interpreter, if it uses a GPU.
  [[nodiscard]] std::optional<std::int64_t> free_gpu_bytes() const { return free_gpu_bytes_; }
  // Regions, facts and problems so far. Calls are final once the capture has finished.
  [[nodiscard]] const Run& run() const { return run_; }
  // Those worth compiling now. Until calls are final, a later round's may be just other sizes of the first's.
  [[nodiscard]] std::span<const Region> likely_regions() const;
  // What has changed in it since the last call. The whole step's figures come at once, when all are there.
  [[nodiscard]] Run take_news();

  [[nodiscard]] bool has_real_step() const { return has_real_step_; }
  // What a start for `tune` has found, on its lowest rank. Null until then.
  [[nodiscard]] const Json& trial() const { return trial_; }
  [[nodiscard]] const std::optional<ProcessExit>& exit() const { return exit_; }
  [[nodiscard]] double silent_s() const;
  [[nodiscard]] bool is_compiling() const { return is_compiling_; }
  [[nodiscard]] bool is_timing_step() const { return in_epilogue_; }
  [[nodiscard]] bool has_stopped_script() const { return stopped_by_us_; }

 private:
  struct SpoolFile {
    explicit SpoolFile(const std::filesystem::path& path);
    Descriptor descriptor;
    MessageReader reader;
    CapturedCalls calls;
    std::set<std::string> regions;
    std::optional<std::int64_t> rank;
    pid_t pid = 0;
    bool awaits_kill = false;
  };

  void read_messages();
  void take(const Json& message, SpoolFile& file);
  void take_step_message(const std::string& event, const Json& message);
  void take_problem(const Problem& problem);
  void take_fact(const Fact& fact);
  [[nodiscard]] bool have_all_reported() const;
  [[nodiscard]] std::optional<ProcessExit> kill_if_due();
  void finish(const std::optional<ProcessExit>& exit);
  void publish_regions();
  void publish_step();
  void publish_writes();

  const RecordObserver& observer_;
  std::filesystem::path spool_;
  std::unique_ptr<Script> process_;
  std::map<std::filesystem::path, SpoolFile> files_;
  std::optional<Interpreter> interpreter_;
  std::optional<std::int64_t> free_gpu_bytes_;
  std::optional<std::string> failure_;
  Run run_;
  Run news_;
  std::set<std::string> notices_;  // Each rank gives the same ones.
  std::int64_t local_ranks_ = 0;   // As many as may run under this command
  double timeout_s_;
  bool needs_regions_;
  bool traces_after_capture_;
  std::chrono::steady_clock::time_point last_heard_ = std::chrono::steady_clock::now();
  Json trial_;
  std::optional<ProcessExit> exit_;
  bool is_compiling_ = false;
  std::vector<KernelProfile> awaited_;  // Of the whole step
  bool in_epilogue_ = false;            // The script is done, and its process is timing the whole step.
  bool wants_device_ = false;
  bool has_device_ = false;
  bool stopped_by_us_ = false;  // Or at least, all that it had to capture is captured.
  bool has_real_step_ = false;
  std::optional<std::size_t> first_round_regions_;
  bool are_calls_final_ = false;
  bool was_traced_to_end_ = false;
  bool finished_ = false;
};

}  // namespace fusescope
