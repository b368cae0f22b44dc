#include "core/trace/real_steps.h"

#include <algorithm>
#include <numeric>

#include "core/model/strings.h"
#include "core/ops/op_traits.h"
#include "core/ops/traced_op.h"
#include "core/ops/work_kind.h"
#include "core/trace/op_totals.h"

namespace fusescope {
namespace {

void add_to(std::optional<double>& sum, double term) { sum = sum.value_or(0) + term; }

class StepSummer {
 public:
  StepSummer(const Join& join, RealStep step, const Pace& pace)
      : join_(join), step_(std::move(step)), pace_(pace), ops_(join) {
    for (std::size_t phase = 0; phase < kCountOf<Phase>; ++phase)
      step_.phases.push_back({static_cast<Phase>(phase)});
  }

  void add(const StepSpan& span, double weight, const PhaseTimeline& phases,
           const std::vector<HostPiece>& pieces) {
    std::vector<Work> work;
    std::ranges::copy_if(join_.issued_within(span.from_ns, span.to_ns), std::back_inserter(work),
                         [&](const Work& piece) { return join_.device_of(piece) == step_.device; });
    const Charges charges = join_.is_on_cpu() ? cpu_charges(phases, work, pieces, pace_)
                                              : gpu_charges(join_, span, phases, work, pieces, pace_);
    for (PhaseTotal& total : step_.phases) {
      const auto phase = static_cast<std::size_t>(total.phase);
      total.time_ns += weight * (charges.device_ns[phase] + charges.idle_ns[phase]);
      add_to(total.device_ns, weight * charges.device_ns[phase]);
      add_to(total.host_ns, weight * charges.launching_ns[phase]);
    }
    ++step_.traced_steps;
    add_to(step_.traced_step_ns, weight * span.duration_ns);
    add_to(step_.host_ns, weight * charges.host_ns);
    if (!pace_.untraced) {
      step_.steps_ns.push_back(span.duration_ns);
      add_to(step_.unprofiled_step_ns, weight * charges.unprofiled_ns);
    }
    add_delays(pieces, charges, weight);
    add_communication(work, weight);
    ops_.add(work, phases);
  }

  RealStep finish() {
    for (auto& [key, delay] : delays_) {
      if (delay.cost_ns > 0) step_.delays.push_back(std::move(delay));
    }
    std::ranges::stable_sort(step_.delays, std::greater{}, &Delay::cost_ns);
    ops_.finish(step_);
    return std::move(step_);
  }

 private:
  using Text = std::optional<std::string>;

  Delay& total_like(const Delay& delay) {
    return delays_.try_emplace({delay.cause, delay.phase, delay.what, delay.source, delay.module}, delay)
        .first->second;
  }

  void add_delays(const std::vector<HostPiece>& pieces, const Charges& charges, double weight) {
    std::set<ScopeId> counted;
    for (std::size_t place = 0; place < pieces.size(); ++place) {
      const HostPiece& piece = pieces[place];
      Delay& total = total_like(delay_at(join_, piece));
      total.cost_ns += weight * charges.cost_ns[place];
      const bool is_event = piece.cause != Cause::kLaunch && piece.cause != Cause::kGraphBreak;
      if (is_event && counted.insert(piece.scope).second) total.count += weight;
    }
    total_like({Cause::kQueue}).cost_ns += weight * charges.queue_ns;
  }

  [[nodiscard]] bool communicates(const Work& work) {
    if (work.launch == nullptr) return join_.index().role(work.op) == Role::kCollective;
    const auto [known, is_new] = communicating_.try_emplace(work.launch->label);
    if (is_new) known->second = work_kind(join_.kernel_of(work), "") == WorkKind::kCommunication;
    return known->second;
  }

  void add_communication(const std::vector<Work>& work, double weight) {
    std::vector<Work> computing;
    std::vector<Work> communicating;
    for (const Work& piece : work) (communicates(piece) ? communicating : computing).push_back(piece);
    if (communicating.empty()) return;
    add_to(step_.communication_ns, weight * busy_ns(communicating));
    add_to(step_.exposed_communication_ns, weight * (busy_ns(work) - busy_ns(computing)));
  }

  const Join& join_;
  RealStep step_;
  const Pace& pace_;
  OpTotals ops_;
  std::map<std::tuple<Cause, Phase, Text, std::optional<SourceLine>, Text>, Delay> delays_;
  std::map<std::uint32_t, bool> communicating_;
};

// Modules as the trace nests them, and the user's annotations.
void add_named_scopes(const Join& join, const std::vector<StepSpan>& steps, RealStep& known) {
  const ScopeIndex& index = join.index();
  const double weight = 1 / static_cast<double>(steps.size());
  std::map<std::string, TracedModule> modules;
  std::map<std::string, AnnotationTotal> annotations;
  for (const StepSpan& step : steps) {
    index.each(ScopeKind::kAnnotation, step.from_ns, step.to_ns, [&](ScopeId id) {
      const Scope& scope = index.scope(id);
      if (index.role(id) != Role::kUsersMark ||
          index.around(Role::kCompile, scope.thread, scope.start_ns) != kNoScope)
        return;
      AnnotationTotal& total =
          annotations.try_emplace(index.label(id).name, AnnotationTotal{index.label(id).name}).first->second;
      if (scope.start_ns >= step.from_ns) total.count += weight;
      total.host_ns += weight * static_cast<double>(std::min(scope.end_ns, step.to_ns) -
                                                    std::max(scope.start_ns, step.from_ns));
    });
    if (known.is_live()) continue;
    index.each(ScopeKind::kModule, step.from_ns, step.to_ns, [&](ScopeId id) {
      const std::string& name = index.label(id).name;
      const auto [module, is_new] =
          modules.try_emplace(name, TracedModule{name, name.substr(0, name.rfind('_'))});
      if (is_new && index.parent(id) != kNoScope) module->second.parent = index.label(index.parent(id)).name;
      if (index.scope(id).start_ns >= step.from_ns) add_to(module->second.calls, weight);
      if (is_new) known.modules.push_back({name});  // Keeps the order of the first calls
    });
  }
  for (TracedModule& module : known.modules) {
    if (!known.is_live()) module = modules.at(module.path);
  }
  for (auto& [name, total] : annotations) known.annotations.push_back(std::move(total));
}

// On the CPU the profiler's cost is inside the ops' times, and can make them longer than their untraced
// phase.
void fit_ops_to_phases(RealStep& step) {
  PhaseTimes traced_ns{};
  for (const OpTotal& op : step.ops)
    time_of(traced_ns, op.phase) += op.kind == WorkKind::kCommunication ? 0 : op.device_ns;
  for (OpTotal& op : step.ops) {
    const double phase_ns = step.phases.at(static_cast<std::size_t>(op.phase)).time_ns;
    if (time_of(traced_ns, op.phase) <= phase_ns) continue;
    const double factor = phase_ns / time_of(traced_ns, op.phase);
    op.device_ns *= factor;
    for (KernelShare& kernel : op.kernels) kernel.device_ns *= factor;
  }
  std::ranges::stable_sort(step.ops, std::greater{}, &OpTotal::device_ns);
}

void add_functions_as_modules(RealStep& step) {
  std::set<std::string> functions;
  for (const OpTotal& op : step.ops) {
    if (op.module && op.module->ends_with(kFunctionSuffix) && functions.insert(*op.module).second)
      step.modules.push_back({*op.module, "function"});
  }
}

// Copies and fills belong to a graph's calling convention, and the seeds of its random numbers are drawn
// outside.
void add_fallbacks(RealStep& step) {
  std::map<std::pair<std::optional<SourceLine>, std::string>, std::pair<double, double>> calls;
  for (const OpTotal& op : step.ops) {
    const std::string name = aten_name(op.op.value_or(""));
    if (!op.compiled || name.empty() || (op.kind != WorkKind::kOther && op.kind != WorkKind::kCopy) ||
        is_one_of(name, {"copy", "_foreach_copy", "clone", "fill", "zero", "random", "randint"}))
      continue;
    auto& [count, ns] = calls[{op.source, *op.op}];
    count += op.count;
    ns += op.device_ns;
  }
  for (const auto& [place, figures] : calls) {
    step.compiles.push_back(
        {CompileKind::kFallback, place.first,
         "Inductor has no code for " + place.second + " on these arguments, and calls ATen's kernel.",
         std::max<std::int64_t>(1, std::llround(figures.first)), figures.second});
  }
}

void name_compilers(RealStep& step) {
  std::set<std::string> compilers;
  bool replays_graphs = false;
  for (const OpTotal& op : step.ops) {
    if (op.op == kCompilingOp) continue;
    replays_graphs |= op.op == kCudaGraphOp;
    const std::string& kernel = op.kernels.front().name;
    if (contains_any(kernel, {"nvfuser_", "CudaCodeGen::"}))
      compilers.emplace("nvfuser");
    else if (kernel == kGraphOp || kernel.starts_with("triton_") || kernel.starts_with("cpp_fused") ||
             (op.compiled && op.op != kCudaGraphOp))
      compilers.emplace("inductor");
  }
  if (compilers.empty() && step.compiler) compilers.insert(*step.compiler);
  if (compilers.empty() && std::ranges::any_of(step.ops, [](const OpTotal& op) { return op.op.has_value(); }))
    compilers.emplace("eager");
  if (compilers.empty()) return;
  if (compilers.contains("inductor")) add_fallbacks(step);
  step.compiler =
      joined({compilers.begin(), compilers.end()}, " and ") + (replays_graphs ? " with CUDA graphs" : "");
}

}  // namespace

std::vector<RealStep> real_steps_of(const Join& join, const std::vector<StepSpan>& steps,
                                    const RealStep& known, const Pace& pace) {
  if (steps.empty()) return {};
  std::set<std::string> devices;
  for (const LaunchLabel& label : join.trace().launch_labels) devices.insert(label.device);
  if (join.is_on_cpu()) devices = {"cpu"};
  RealStep common = known;
  add_named_scopes(join, steps, common);
  std::deque<StepSummer> summers;
  for (const std::string& device : devices) {
    common.device = device;
    common.name = known.name + (devices.size() > 1 ? ", " + device : "");
    summers.emplace_back(join, common, pace);
  }
  const bool has_graph_breaks = known.count_of(CompileKind::kGraphBreak) > 0;
  for (const StepSpan& step : steps) {
    const PhaseTimeline phases(join, step);
    const std::vector<HostPiece> pieces = host_timeline(join, step, phases, has_graph_breaks);
    for (StepSummer& summer : summers)
      summer.add(step, 1 / static_cast<double>(steps.size()), phases, pieces);
  }
  std::vector<RealStep> results;
  for (StepSummer& summer : summers) {
    RealStep step = summer.finish();
    if (step.ops.empty() && devices.size() > 1) continue;
    if (pace.untraced && join.is_on_cpu()) fit_ops_to_phases(step);
    add_functions_as_modules(step);
    name_compilers(step);
    results.push_back(std::move(step));
  }
  return results;
}

}  // namespace fusescope
