#include "core/tune/switch_lines.h"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "core/findings/script_advice.h"
#include "core/tune/switches.h"

namespace fusescope {
namespace {

struct Lines {
  std::string torch;
  std::string trainer;    // An argument of TrainingArguments
  std::string lightning;  // And of Lightning's Trainer
};

std::string attention_line(const std::string& use) {
  if (use == "cudnn last") return "torch.backends.cuda.enable_cudnn_sdp(False)";
  return fmt::format(
      "with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.{}{}): ...  # Around the loop",
      boost::to_upper_copy(use), use == "math" ? "" : "_ATTENTION");
}

Lines all_lines_for(Switch which, const std::string& use) {
  switch (which) {
    case Switch::kCompile:
      return {"model.compile()", "torch_compile=True"};
    case Switch::kFusedOptimizer:
      return {"optimizer = type(optimizer)(..., fused=True)  # Where it is made",
              "optim=\"adamw_torch_fused\""};
    case Switch::kOnePassOptimizer:
      return {
          "# torch has no option for one pass over clipping and Adam. `fusescope show --code` has its "
          "kernels."};
    case Switch::kCombinedKernels:
      return {
          "torch._inductor.config.combo_kernels = torch._inductor.config.combo_kernels_pointwise_only = "
          "True"};
    case Switch::kCompiledLayers:
      return {"for layer in model.layers: layer.compile()  # For the list of your model's equal layers"};
    case Switch::kEagerGraphs:
      return {"model.compile(backend=\"cudagraphs\")"};
    case Switch::kConstantMask:
      return {"# Give attention is_causal=True, or no mask, in place of a mask that never changes."};
    case Switch::kCudaGraphs:
      return {"# Give that compile mode=\"reduce-overhead\".", "torch_compile_mode=\"reduce-overhead\""};
    case Switch::kChannelsLast:
      return {"model.to(memory_format=torch.channels_last)"};
    case Switch::kCudnnAutotuner:
      return {"torch.backends.cudnn.benchmark = True", "", "benchmark=True"};
    case Switch::kCompiledClipping:
      return {"torch.nn.utils.clip_grad_norm_ = torch.compile(torch.nn.utils.clip_grad_norm_)"};
    case Switch::kAttentionBackend:
      return {attention_line(use)};
    case Switch::kLoaderWorkers:
      return {fmt::format("DataLoader(..., num_workers={})", use), "dataloader_num_workers=" + use};
    case Switch::kLoaderPrefetch:
      return {fmt::format("DataLoader(..., prefetch_factor={})", use), "dataloader_prefetch_factor=" + use};
    case Switch::kPersistentWorkers:
      return {"DataLoader(..., persistent_workers=True)", "dataloader_persistent_workers=True"};
    case Switch::kTf32:
      return {"torch.set_float32_matmul_precision(\"high\")", "tf32=True"};
    case Switch::kAutocast:
      return {"with torch.autocast(device, torch.bfloat16): ...  # Around forward", "bf16=True",
              "precision=\"bf16-mixed\""};
    case Switch::kThunder:
      return {"# Give that compile backend=thunder.dynamo.ThunderCompiler()."};
    case Switch::kMaxAutotune:
      return {"torch._inductor.config.max_autotune = True"};
    case Switch::kCompilers:
      return {"model = torch.compile(model, backend=fusescope.backend(PLAN))"};
    case Switch::kThreads:
      return {fmt::format("torch.set_num_threads({})", use)};
    case Switch::kMalloc:
      return {"# Start the script with MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1000000000000."};
    case Switch::kStaticCache:
      return {"model.generate(..., cache_implementation=\"static\")"};
    case Switch::kChunkedLoss:
      return {
          "# Compute the last layer and the loss for 8 chunks of rows in turn, each under "
          "torch.utils.checkpoint."};
    case Switch::kRecompute:
      return {
          fmt::format("x = torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)  # For {} layers",
                      use == "all" ? use : "the first " + use)};
    case Switch::kPaddedSizes:
      return {
          "# Pad each batch to a power of two, or to one length, as a collator's padding=\"max_length\" "
          "does."};
  }
  return {};
}

}  // namespace

std::string lines_for(Switch which, const std::string& use, const RealStep& step) {
  const ClueKind maker = traits_of(which).touches_data      ? ClueKind::kLoader
                         : which == Switch::kFusedOptimizer ? ClueKind::kOptimizer
                                                            : ClueKind::kLoop;
  const Framework framework = framework_of(Ledger(step).clue(maker), true);
  const Lines lines = all_lines_for(which, use);
  const bool trains = std::ranges::count(step.ops, Phase::kBackward, &OpTotal::phase) > 0;
  if (trains && framework == Framework::kTrainer && !lines.trainer.empty())
    return fmt::format("TrainingArguments(..., {})", lines.trainer);
  if (framework == Framework::kLightning && !lines.lightning.empty())
    return fmt::format("Trainer(..., {})", lines.lightning);
  return lines.torch;
}

}  // namespace fusescope
