#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/measurement.h"
#include "core/model/names.h"

namespace fusescope {

enum class Context : std::uint8_t {
  kStep,      // The script's step under one provider
  kCaptured,  // Each region's time within the step, as capture ran it
  kImported,
  kTraced  // The real step's kernels, per step
};
constexpr auto names_of(Context /*unused*/) { return name_list("step", "captured", "imported", "traced"); }

// The launches of one kernel for one op or region.
struct KernelTotal {
  Kernel kernel;
  std::optional<std::string> op;
  std::optional<std::string> region;
  std::int64_t count = 0;
  std::optional<double> total_ns;
  std::optional<double> median_ns;  // Of one launch
  std::optional<double> gb_per_s;   // These two are a file's own, which it worked out before it rounded.
  std::optional<double> peak_percent;
  std::optional<SharedText> note;
  std::vector<double> deciles_ns;  // Imported: of its launches, if three or more were timed
};

// Where a device's time went: in one step of the whole model, or in all of an imported file.
struct KernelProfile {
  std::string name;  // Unique in its run
  Context context = Context::kImported;
  std::optional<std::string> provider;
  std::optional<std::string> device;
  std::optional<std::int64_t> rank;
  Status status;
  std::vector<double> steps_ns;  // The elapsed time of each step
  std::optional<double> idle_ns;
  std::vector<KernelTotal> kernels;
  std::optional<double> core_wait_share;  // These two as in a Measurement
  std::optional<double> gpu_wait_share;

  [[nodiscard]] bool was_crowded() const { return core_wait_share > kMostWaitShare; }
  [[nodiscard]] bool shared_gpu() const { return gpu_wait_share > kMostWaitShare; }
  // Whether other programs took the very device that was timed.
  [[nodiscard]] bool shared_device() const { return device == "cpu" ? was_crowded() : shared_gpu(); }
  [[nodiscard]] std::optional<std::string_view> taken_by_others() const {
    if (shared_gpu()) return "the GPU";
    return was_crowded() ? std::optional<std::string_view>("the cores") : std::nullopt;
  }
};

}  // namespace fusescope
