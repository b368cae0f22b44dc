#include <algorithm>
#include <stdexcept>

#include "core/model/json.h"

namespace fusescope {
namespace {

constexpr std::array<std::string_view, 7> kScopeKindNames{"step",  "phase", "annotation", "module",
                                                          "frame", "op",    "api"};
constexpr std::array<std::string_view, 4> kCodeNames{"framework", "standard", "library", "own"};

template <typename Enum, typename Names>
Enum named_in(const Names& names, const Json& json) {
  const auto found = std::ranges::find(names, json.get<std::string>());
  if (found == names.end()) throw std::out_of_range("unknown name " + json_text(json));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

void to_json(Json& json, const Phase& value) { json = phase_name(value); }
void from_json(const Json& json, Phase& value) { value = named_in<Phase>(kPhaseNames, json); }
void to_json(Json& json, const Cause& value) { json = cause_name(value); }
void from_json(const Json& json, Cause& value) { value = named_in<Cause>(kCauseNames, json); }
void to_json(Json& json, const ScopeKind& value) {
  json = kScopeKindNames.at(static_cast<std::size_t>(value));
}
void from_json(const Json& json, ScopeKind& value) { value = named_in<ScopeKind>(kScopeKindNames, json); }
void to_json(Json& json, const Code& value) { json = kCodeNames.at(static_cast<std::size_t>(value)); }
void from_json(const Json& json, Code& value) { value = named_in<Code>(kCodeNames, json); }

FUSESCOPE_DEFINE_JSON(PhaseTotal, phase, time_ns, device_ns, host_ns)
FUSESCOPE_DEFINE_JSON(KernelShare, name, device_ns)
FUSESCOPE_DEFINE_JSON(OpTotal, op, shapes, dtype, phase, module, source, kind, within, annotation, compiled,
                      between_graphs, count, launches, device_ns, flops, least_flops, bytes, tensors, kernels)
FUSESCOPE_DEFINE_JSON(TracedModule, path, class_name, parent, calls)
FUSESCOPE_DEFINE_JSON(AnnotationTotal, name, count, host_ns, device_ns)
FUSESCOPE_DEFINE_JSON(Delay, cause, phase, what, source, module, count, cost_ns)
FUSESCOPE_DEFINE_JSON(CompileEvent, event, source, reason, count, time_ns)
FUSESCOPE_DEFINE_JSON(Peaks, basis, tflop_per_s, gb_per_s)
FUSESCOPE_DEFINE_JSON(StepMemory, basis, peak_bytes, weight_bytes, gradient_bytes, optimizer_bytes)
FUSESCOPE_DEFINE_OWNER_JSON(RealStep, name, origin, device, device_name, rank, compiler, steps_ns,
                            traced_step_ns, traced_steps, unprofiled_step_ns, host_ns, communication_ns,
                            exposed_communication_ns, peaks, memory, phases, ops, modules, annotations,
                            delays, compiles)
FUSESCOPE_DEFINE_JSON(OpArguments, shapes, strides, types, values, gigabytes, config)
FUSESCOPE_DEFINE_JSON(Label, kind, name, file, line, text, code, arguments)
FUSESCOPE_DEFINE_JSON(LaunchLabel, device, kernel)

}  // namespace fusescope
