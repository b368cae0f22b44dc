#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>

#include "core/model/run.h"
#include "core/store/write_lock.h"

namespace SQLite {
class Database;
}

namespace fusescope {

// Throws InputError if a run could not be written there. Lets a long job fail before it starts.
void check_run_destination(const std::filesystem::path& path, bool replace);

// For a janitor: removes what this process leaves beside the run if it is killed, and undoes its unfinished
// commit.
[[nodiscard]] std::function<void()> tidying_after_writer(const std::filesystem::path& path);

// A run has one writer at a time. A second gets an InputError.
class RunWriter {
 public:
  // The file appears whole, with `first` in it, or not at all.
  RunWriter(std::filesystem::path path, bool replace, const Run& first);
  // Adds to a run that read_run() has accepted. Throws InputError if it is read-only.
  explicit RunWriter(std::filesystem::path path);
  ~RunWriter();
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  // Adds all of `part` in one transaction, which also migrates an older format. Facts, graphs, profiles, real
  // steps and traces replace those of the same name, a known sweep gains the points, a known region takes the
  // calls and ranks, a measurement replaces a failed one, and a known device or copy is kept.
  void commit(const Run& part);

 private:
  std::filesystem::path path_;
  std::optional<WriteLock> lock_;
  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace fusescope
