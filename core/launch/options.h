#pragma once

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

struct ScriptOptions : WorkerOptions {
  std::vector<std::string> command;  // A script and its arguments, or any command
  std::vector<std::filesystem::path> keep_writes;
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
