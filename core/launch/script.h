#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/launch/options.h"
#include "core/launch/scratch_place.h"
#include "core/launch/workspace.h"
#include "core/model/json.h"

// The one door through which the user's command is started.
namespace fusescope {

// A command that will be ended early. Its writes go to the workspace, so each needs one of its own.
class Script {
 public:
  // Throws InputError, before anything is written, if it cannot be started or its writes cannot be diverted.
  // Unless it `is_shown`, it gets no input, and its output goes to the workspace.
  Script(const ScriptOptions& options, const Workspace& workspace, const Json& agent_settings, bool is_shown);

  // Empty while it runs. Kills it and throws MeasureError if the scratch disk is full, or if it runs torch
  // without the agent.
  [[nodiscard]] std::optional<ProcessExit> poll();
  void set_paused(bool is_paused) const { process_->set_paused(is_paused); }
  ProcessExit kill() { return process_->kill(); }

  // What it has tried that cannot be diverted, as a sentence with its remedy.
  [[nodiscard]] std::optional<std::string> refusal() const;
  // The last that Python has reported in output that is not shown, or else nothing.
  [[nodiscard]] std::string last_error() const;
  [[nodiscard]] std::vector<WrittenPath> written() const { return written_in(workspace_); }

 private:
  void check_agent(bool has_ended);

  const Workspace& workspace_;
  ScratchPlace scratch_;
  std::unique_ptr<Process> process_;
  bool was_stopped_by_filter_ = false;
  bool has_agent_ = false;
  std::chrono::steady_clock::time_point next_look_ = std::chrono::steady_clock::now();
  std::optional<std::string> why_without_agent_;
};

// Replaces this process by the command, with the agent in it and nothing diverted. Throws InputError if it
// cannot.
[[noreturn]] void become_script(const ScriptOptions& options, const Json& agent_settings);

}  // namespace fusescope
