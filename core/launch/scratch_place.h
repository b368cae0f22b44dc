#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/launch/divert/state.h"
#include "core/launch/workspace.h"
#include "core/model/run.h"

namespace fusescope {

// The tree in a workspace that takes a script's writes. core/launch/divert works on it from inside the
// script.
class ScratchPlace {
 public:
  // Writes to `kept` stay real. Throws MeasureError if the disk has no room.
  ScratchPlace(const Workspace& workspace, const std::vector<std::filesystem::path>& kept);

  [[nodiscard]] const std::filesystem::path& state_file() const { return state_file_; }

  // Throws MeasureError if the script has filled it.
  void check_room() const;
  // What the script has tried that cannot be diverted, as a sentence with its remedy.
  [[nodiscard]] std::optional<std::string> refusal() const;

 private:
  std::filesystem::path state_file_;
  std::shared_ptr<divert::SharedState> state_;
};

// How the real folders would differ by now.
[[nodiscard]] std::vector<WrittenPath> written_in(const Workspace& workspace);

[[nodiscard]] std::filesystem::path scratch_files(const Workspace& workspace);
[[nodiscard]] std::filesystem::path scratch_memory(const Workspace& workspace);

[[nodiscard]] std::string static_program_text(const std::string& program);
[[nodiscard]] std::string foreign_launcher_text(const std::string& program);

}  // namespace fusescope
