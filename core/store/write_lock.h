#pragma once

#include <filesystem>

namespace fusescope {

// Keeps other writers off a run until it goes, or its process dies. It does not hinder readers, and leaves no
// file behind. A missing or read-only run, or a file system without locks, gets none.
class WriteLock {
 public:
  // Throws InputError if another has it.
  explicit WriteLock(const std::filesystem::path& run);
  ~WriteLock();
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace fusescope
