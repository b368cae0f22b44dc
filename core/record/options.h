#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/run.h"

namespace fusescope {

// Where and how child processes run.
struct WorkerOptions {
  int workers = 0;                // 0 follows the cores and memory at hand
  double timeout_s = 300;         // For each thing that a worker does
  std::string python;             // Runs a bare script, and the workers of a sweep
  std::filesystem::path package;  // The folder of the Python package
};

// For a script that is stopped once its steps have been steady.
inline constexpr int kUnlimitedSteps = 1'000'000;

// When the script's real step is traced.
enum class RealStepTracing : std::uint8_t { kNever, kAfterCapture, kAlone };

struct RecordOptions : WorkerOptions {
  std::vector<std::string> command;  // A script and its arguments, or any command
  // Instead of a command: a folder of messages that a capture in another process has left.
  std::optional<std::filesystem::path> captured;
  std::filesystem::path output;
  bool replace = false;
  bool resume = false;  // If the output exists, measure only what it lacks. The command may then be empty.

  std::string regions = "auto";
  std::vector<std::string> providers;  // Empty for all that a region can have
  int steps = 2;
  std::vector<std::filesystem::path> keep_writes;
  std::optional<std::string> reference;  // A function to check bare nvFuser definitions against
  bool all_sizes = false;                // Whether a piece whose shapes change is timed at each of them
  bool counters = false;
  bool configs = false;
  bool candidates = false;  // Whether the step is also timed under torch.compile's slow modes
  std::optional<std::filesystem::path> plan;  // Run the command under it, and verify it instead of recording
  bool whole_step = true;                     // Whether the model's step is timed too

  RealStepTracing real_step = RealStepTracing::kNever;
  std::optional<std::string> trial;          // What `tune` asks of this start of the script, as JSON
  std::optional<std::filesystem::path> log;  // Takes the script's output, in place of the terminal

  bool overlap = true;  // Whether workers compile while the script still runs
};

struct Progress {
  bool capturing = false;
  std::size_t regions = 0;
  std::size_t compiled = 0;
  std::size_t measured = 0;

  [[nodiscard]] double share() const {
    return static_cast<double>(compiled + measured) / static_cast<double>(2 * regions);
  }
  [[nodiscard]] std::string text(const std::string& items) const {
    return std::to_string(regions) + " " + items + ": " + std::to_string(compiled) + " compiled, " +
           std::to_string(measured) + " measured";
  }
};

struct RecordObserver {
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
  // Each part of the run as it arrives, with all regions by id.
  std::function<void(const Run&, const std::map<std::string, Region>&)> on_results = [](auto&, auto&) {};
  std::function<bool()> wants_stop = [] { return false; };
};

}  // namespace fusescope
