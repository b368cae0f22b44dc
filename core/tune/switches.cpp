#include "core/tune/switches.h"

#include <algorithm>

#include "core/launch/machine.h"
#include "core/model/provider.h"

namespace fusescope {

SwitchTraits traits_of(Switch which) {
  using enum SwitchCost;
  using enum SwitchNeed;
  constexpr int kMostWorkers = 8;
  switch (which) {
    case Switch::kCompile:
      return {.work = kAnyWork, .cost = kCompile, .redraws = true, .seldom_loses = true};
    case Switch::kFusedOptimizer:
      return {.findings = {FindingKind::kOptimizer}, .work = kAnyWork, .seldom_loses = true};
    case Switch::kOnePassOptimizer:
      return {.findings = {FindingKind::kOptimizer},
              .work = kAnyWork,
              .brings = {Switch::kFusedOptimizer},
              .seldom_loses = true};
    case Switch::kCombinedKernels:
      return {.work = kAnyWork, .cost = kCompile, .need = kCompiledModel};
    case Switch::kCompiledLayers:
      return {.findings = {FindingKind::kFusion},
              .work = kAnyWork,
              .cost = kCompile,
              .need = kEagerModel,
              .redraws = true};
    case Switch::kEagerGraphs:
      return {.findings = {FindingKind::kLaunch}, .cost = kCompile, .need = kEagerModel};
    case Switch::kConstantMask:
      return {.findings = {FindingKind::kAttention},
              .work = "attention",
              .cost = kCompile,
              .need = kCompiledModel,
              .redraws = true,
              .seldom_loses = true};
    case Switch::kCudaGraphs:
      return {.findings = {FindingKind::kLaunch},
              .work = kAnyWork,
              .cost = kCompile,
              .need = kCompiledModel,
              .brings = {Switch::kCompile},
              .redraws = true,
              .seldom_loses = true};
    case Switch::kChannelsLast:
      return {.work = "convolution", .need = kEagerModel, .redraws = true};
    case Switch::kCudnnAutotuner:
      return {.work = "convolution"};
    case Switch::kCompiledClipping:
      return {.work = kClippingWork, .cost = kCompile};
    case Switch::kAttentionBackend:
      return {.uses = {"cudnn last", "cudnn", "efficient"},
              .other_uses = {"flash", "math"},
              .work = "attention",
              .cost = kCompile,
              .redraws = true};
    case Switch::kLoaderWorkers:  // The script keeps two cores. A single worker seldom loads any faster.
      return {.uses = {std::to_string(std::clamp(core_count() - 2, 2, kMostWorkers))},
              .is_count = true,
              .findings = {FindingKind::kInput},
              .touches_data = true};
    case Switch::kLoaderPrefetch:
      return {.uses = {"4"}, .is_count = true, .findings = {FindingKind::kInput}, .touches_data = true};
    case Switch::kPersistentWorkers:
      return {.touches_data = true, .seldom_loses = true};
    case Switch::kTf32:
      return {.findings = {FindingKind::kPrecision}, .cost = kCompile, .lowers_precision = true};
    case Switch::kAutocast:
      return {
          .findings = {FindingKind::kPrecision}, .cost = kCompile, .lowers_precision = true, .redraws = true};
    case Switch::kThunder:
      return {.work = kAnyWork, .cost = kLongCompile, .need = kCompiledModel, .redraws = true};
    case Switch::kMaxAutotune:
      return {.work = kAnyWork, .cost = kLongCompile, .need = kCompiledModel};
    case Switch::kCompilers:
      return {.other_uses = provider_names(&Provider::runs_graphs), .cost = kCompile, .redraws = true};
    case Switch::kThreads:
      return {.uses = {}, .is_count = true, .findings = {FindingKind::kFusion}};
    case Switch::kMalloc:
      return {.findings = {FindingKind::kAllocator}};
    case Switch::kStaticCache:
      return {.findings = {FindingKind::kLaunch, FindingKind::kFusion}, .work = kAnyWork, .cost = kCompile};
    case Switch::kChunkedLoss:  // These two cost time, and are tried only to make a script fit.
      return {};
    case Switch::kRecompute:
      return {.uses = {"all"}, .is_count = true};
    case Switch::kPaddedSizes:
      return {.findings = {FindingKind::kLaunch, FindingKind::kShapes},
              .work = kAnyWork,
              .cost = kCompile,
              .need = kCompiledModel,
              .brings = {Switch::kCompile, Switch::kCudaGraphs},
              .redraws = true,
              .seldom_loses = true};
  }
  return {};
}

bool compiles_quickly(Switch which) {
  return which == Switch::kCompiledLayers || which == Switch::kEagerGraphs;
}

std::optional<std::string_view> advice_for_retired_switch(std::string_view name) {
  if (name == "early loss") return "Add losses up on the GPU, and read them now and then.";
  if (name == "compiled optimizer")
    return "Compile optimizer.step yourself, and make its learning rate a tensor.";
  if (name == "pinned batches") return "Give the DataLoader pin_memory=True.";
  return std::nullopt;
}

}  // namespace fusescope
