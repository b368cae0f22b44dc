#include "core/plan/switches.h"

#include <algorithm>

#include "core/record/machine.h"

namespace fusescope {

const std::vector<Switch>& all_switches() {
  using enum SwitchCost;
  constexpr int kMostWorkers = 8;
  // The training process keeps a core, and so does the thread that pins its batches.
  static const std::string kWorkers = std::to_string(std::clamp(core_count() - 2, 1, kMostWorkers));
  static const std::vector<Switch> kSwitches{
      {.name = kCompileSwitch, .work = kAnyWork, .cost = kCompile, .redraws = true},
      {.name = "fused optimizer", .finding = "optimizer", .work = kAnyWork},
      {.name = "early loss", .finding = "sync", .work = kAnyWork},
      {.name = "compiled optimizer", .finding = "optimizer", .work = kAnyWork, .cost = kCompile},
      {.name = "constant mask",
       .finding = "attention",
       .work = "attention",
       .cost = kCompile,
       .needs_compiler = true,
       .redraws = true},
      {.name = kCudaGraphsSwitch,
       .work = kAnyWork,
       .cost = kCompile,
       .needs_compiler = true,
       .redraws = true},
      {.name = "channels_last", .work = "convolution", .cost = kCompile, .redraws = true},
      {.name = "cudnn autotuner", .work = "convolution"},
      {.name = "compiled clipping", .work = kClippingWork, .cost = kCompile},
      {.name = "attention backend",
       .uses = {"flash", "cudnn", "efficient"},
       .work = "attention",
       .cost = kCompile,
       .redraws = true},
      {.name = "loader workers",
       .uses = {kWorkers},
       .is_count = true,
       .finding = "input",
       .touches_data = true},
      {.name = "loader prefetch", .uses = {"4"}, .is_count = true, .finding = "input", .touches_data = true},
      {.name = "pinned batches", .finding = "transfer", .touches_data = true},
      {.name = "tf32", .finding = "precision", .cost = kCompile, .lowers_precision = true},
      {.name = "autocast",
       .finding = "precision",
       .cost = kCompile,
       .lowers_precision = true,
       .redraws = true},
      {.name = "thunder", .work = kAnyWork, .cost = kLongCompile, .needs_compiler = true, .redraws = true},
      {.name = "max-autotune", .work = kAnyWork, .cost = kLongCompile, .needs_compiler = true}};
  return kSwitches;
}

const Switch& switch_named(std::string_view name) {
  const std::vector<Switch>& all = all_switches();
  return all.at(std::ranges::find(all, name, &Switch::name) - all.begin());
}

}  // namespace fusescope
