#include "app/cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "app/cli/stop_signal.h"

namespace fusescope::cli {
namespace {

std::string line_for(const Progress& progress, const std::string& items) {
  constexpr std::size_t kWidth = 24;
  const std::size_t filled = kWidth * (progress.compiled + progress.measured) / (2 * progress.regions);
  return fmt::format("[{:<{}}] {} {}: {} compiled, {} measured", std::string(filled, '#'), kWidth,
                     progress.regions, items, progress.compiled, progress.measured);
}

}  // namespace

ProgressBar::ProgressBar(std::string items)
    : items_(std::move(items)), on_terminal_(isatty(STDERR_FILENO) != 0) {}

RecordObserver ProgressBar::observer() {
  return {.on_progress = [this](const Progress& progress) { update(progress); },
          .on_notice = [this](const std::string& message) { print(message); },
          .wants_stop = watch_for_stop()};
}

void ProgressBar::update(const Progress& progress) {
  using namespace std::chrono_literals;
  // While the script runs, the terminal is its own.
  if (progress.capturing || progress.regions == 0) return;
  const auto now = std::chrono::steady_clock::now();
  const std::string line = line_for(progress, items_);
  const bool is_last = progress.measured == progress.regions;
  if ((now < next_draw_ && !is_last) || (!on_terminal_ && line == last_line_)) return;
  clear();
  std::cerr << fmt::format("{}, {} s{}", line, (now - start_) / 1s, on_terminal_ ? "" : "\n");
  drawn_ = on_terminal_;
  last_line_ = line;
  next_draw_ = now + (on_terminal_ ? 200ms : 5000ms);
}

void ProgressBar::print(const std::string& message) {
  clear();
  std::cerr << "fusescope: " + message + "\n";
}

void ProgressBar::clear() {
  if (drawn_) std::cerr << "\r\033[K";
  drawn_ = false;
}

}  // namespace fusescope::cli
