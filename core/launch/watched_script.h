#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <set>

#include "core/launch/message_reader.h"
#include "core/launch/script.h"

namespace fusescope {

// The interpreter and environment in which the user's model runs. Workers start from the same.
struct Interpreter {
  std::string executable;
  Environment environment;
};

// What the agent is to do. fusescope/agent/startup.py reads it.
struct AgentTask {
  Json settings;
  bool is_shown = true;  // Whether the script's output and the agent's notices are
};

// Runs the user's command with the agent in it, gathers what that reports, and ends the command.
class WatchedScript {
 public:
  // With `spool`, nothing is started, and the messages are those that another process has left there.
  WatchedScript(const ScriptOptions& options, const Workspace& workspace, AgentTask task,
                const RecordObserver& observer, const std::optional<std::filesystem::path>& spool = {});
  virtual ~WatchedScript() = default;
  WatchedScript(const WatchedScript&) = delete;
  WatchedScript& operator=(const WatchedScript&) = delete;

  // Takes in new messages. Throws MeasureError or InputError if fusescope cannot work on this command.
  void poll();
  // Kills the command, and takes in what it had reported until then.
  void interrupt();

  [[nodiscard]] bool finished() const { return finished_; }
  // Whether it has done all that it was started for.
  [[nodiscard]] bool is_done() const { return is_done_; }
  // How it has failed before that, in words that follow "failed with".
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

  // The script waits to time something until it is told that nothing else runs.
  [[nodiscard]] bool wants_device() const { return wants_device_ && !finished_; }
  [[nodiscard]] bool has_device() const { return has_device_ && !finished_; }
  void grant_device();
  // Until then, its workers and threads stand still too.
  void pause();

  [[nodiscard]] const std::optional<Interpreter>& interpreter() const { return interpreter_; }
  // What the script had left when it first called a model. Known with the interpreter, if it uses a GPU.
  [[nodiscard]] std::optional<std::int64_t> free_gpu_bytes() const { return free_gpu_bytes_; }
  [[nodiscard]] double silent_s() const;
  [[nodiscard]] bool is_compiling() const { return is_compiling_; }
  [[nodiscard]] bool has_ranks() const { return local_ranks_ > 0; }

  // The facts, problems, figures and writes that have come since the last call.
  [[nodiscard]] Run take_news() { return std::exchange(news_, {}); }
  // The last message of that event, from the lowest rank. Null if there was none.
  [[nodiscard]] Json message(const std::string& event) const;

 protected:
  struct Sender {
    explicit Sender(const std::filesystem::path& path);
    Descriptor descriptor;
    MessageReader reader;
    std::optional<std::int64_t> rank;
    pid_t pid = 0;
    bool awaits_kill = false;
  };

  // Returns false for a message that it does not know.
  virtual bool take_own(const std::string& /*event*/, const Json& /*message*/, const Sender& /*sender*/) {
    return false;
  }
  virtual void on_end() {}
  void take_problem(const Problem& problem);
  [[nodiscard]] Run& news() { return news_; }

 private:
  void read_messages();
  void take(const Json& message, Sender& sender);
  [[nodiscard]] std::optional<ProcessExit> kill_if_due();
  void finish(const std::optional<ProcessExit>& exit);
  void notify(const std::string& text);

  const RecordObserver& observer_;
  bool is_shown_;
  double patience_s_;
  std::filesystem::path spool_;
  std::unique_ptr<Script> script_;
  std::map<std::filesystem::path, Sender> senders_;
  std::optional<Interpreter> interpreter_;
  std::optional<std::int64_t> free_gpu_bytes_;
  std::optional<std::string> failure_;
  std::map<std::string, std::pair<std::int64_t, Json>> messages_;  // With the rank
  Run news_;
  std::set<std::string> notices_;  // Each rank gives the same ones.
  std::int64_t local_ranks_ = 0;   // As many as may run under this command
  std::chrono::steady_clock::time_point last_heard_ = std::chrono::steady_clock::now();
  bool is_compiling_ = false;
  bool wants_device_ = false;
  bool has_device_ = false;
  bool is_paused_ = false;
  bool is_done_ = false;
  bool finished_ = false;
};

}  // namespace fusescope
