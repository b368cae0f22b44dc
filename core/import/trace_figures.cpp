#include "core/import/trace_figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/import/launch_table.h"
#include "core/model/strings.h"
#include "core/ops/cost.h"
#include "core/ops/peaks.h"
#include "core/trace/real_steps.h"

namespace fusescope {
namespace {

// Of one trace. More would make a run slow to write and to open.
constexpr std::size_t kMostKeptEvents = 150'000;

std::string rank_suffix(const Trace& trace) {
  return trace.rank ? ", rank " + std::to_string(*trace.rank) : "";
}

KernelTotal total_like(const Kernel& kernel, const Label* op, bool is_only_kernel, bool has_helpers) {
  KernelTotal total{.kernel = kernel};
  if (op == nullptr) return total;
  total.op = op->name;
  // Autotuning, and a graph's replay, put other kernels under a Triton op.
  if (kernel.kind != "kernel" || !is_only_kernel ||
      (op->name.starts_with("triton_") && !kernel.name.starts_with("triton_")))
    return total;
  if (!op->arguments.config.empty()) total.kernel.config = op->arguments.config;
  const OpCost cost = cost_of(*op);
  // An op within it may have written the result, as a fill does. A matmul moves its bytes in any case.
  if (has_helpers && !cost.flops) return total;
  total.kernel.traffic = traffic_of_bytes(cost.bytes, cost.byte_basis);
  if (!total.kernel.traffic.empty()) total.note = cost.byte_basis;
  return total;
}

std::string device_of(const Trace& trace, const Work& piece) {
  return piece.launch == nullptr ? "cpu" : trace.launch_labels[piece.launch->label].device;
}

std::optional<std::int64_t> duration_of(const Work& piece) {
  return piece.launch == nullptr ? piece.end_ns - piece.start_ns : piece.launch->duration_ns;
}

// By device, and without intervals.
std::map<std::string, LaunchTable> tables_of(const Join& join, std::span<const Work> work) {
  const Trace& trace = join.trace();
  std::vector<ScopeId> launchers;
  std::set<ScopeId> helped;  // Ops around one that launches something
  for (const Work& piece : work) {
    if (piece.launch != nullptr && trace.launch_labels[piece.launch->label].kernel.kind == "kernel")
      launchers.push_back(piece.op);
    if (piece.launch == nullptr || piece.op == kNoScope) continue;
    ScopeId outer = join.index().parent(piece.op);
    while (outer != kNoScope && helped.insert(outer).second) outer = join.index().parent(outer);
  }
  std::ranges::sort(launchers);
  const std::size_t likely_rows = std::min(work.size(), trace.labels.size() + trace.launch_labels.size());
  std::map<std::string, LaunchTable> tables;
  std::map<std::tuple<const LaunchLabel*, const Label*, bool, bool>, std::size_t> rows;
  for (const Work& piece : work) {
    const LaunchLabel* label = piece.launch == nullptr ? nullptr : &trace.launch_labels[piece.launch->label];
    const Label* op = piece.op == kNoScope ? nullptr : &join.index().label(piece.op);
    LaunchTable& table = tables[device_of(trace, piece)];
    table.reserve(likely_rows);
    const bool is_only_kernel = std::ranges::equal_range(launchers, piece.op).size() == 1;
    const bool has_helpers = helped.contains(piece.op);
    const auto [row, is_new] = rows.try_emplace({label, op, is_only_kernel, has_helpers});
    if (is_new)
      row->second = table.row_for(total_like(join.kernel_of(piece), op, is_only_kernel, has_helpers));
    table.add(row->second, duration_of(piece));
  }
  return tables;
}

// From eager BERT on an H100, whose step of 43 ms takes 55 ms with CUDA's activities, 75 ms with ops and
// shapes, and 86 ms with stacks.
double likely_launch_share(const ScopeIndex& index) {
  if (index.has(ScopeKind::kFrame)) return 43.0 / 86;
  return index.has(ScopeKind::kOp) ? 43.0 / 75 : 43.0 / 55;
}

// Dynamo names the code that follows a break after the line of the break.
std::vector<CompileEvent> compile_events_in(const Join& join) {
  const ScopeIndex& index = join.index();
  std::map<SourceLine, CompileEvent> breaks;
  for (const Label& label : join.trace().labels) {
    if (label.kind != ScopeKind::kFrame || !label.name.starts_with("torch_dynamo_resume_in_")) continue;
    const SourceLine line{
        label.file,
        as_integer(parse_number(label.name.substr(label.name.rfind('_') + 1))).value_or(label.line)};
    breaks[line] = {CompileKind::kGraphBreak, line,
                    "The trace does not hold the reason. `fusescope trace` gives it."};
  }
  std::vector<CompileEvent> events;
  events.reserve(breaks.size() + 1);
  for (auto& [line, event] : breaks) events.push_back(std::move(event));
  CompileEvent compiles{
      CompileKind::kRecompile, std::nullopt,
      "Dynamo compiled while the trace was made. `fusescope trace` gives the guard that failed.", 0, 0.0};
  for (const ScopeKind kind : {ScopeKind::kAnnotation, ScopeKind::kOp}) {
    index.each(kind, [&](ScopeId id) {
      if (index.label(id).name != "_compile.compile_inner (dynamo_timed)") return;
      ++compiles.count;
      *compiles.time_ns += static_cast<double>(index.scope(id).end_ns - index.scope(id).start_ns);
    });
  }
  if (compiles.count > 0) events.push_back(std::move(compiles));
  return events;
}

std::vector<RealStep> imported_steps(const Join& join, const std::vector<StepSpan>& steps,
                                     const std::optional<std::string>& device_name) {
  if (join.work().empty()) return {};
  RealStep known{.name = join.trace().name,
                 .origin = StepOrigin::kImported,
                 .rank = join.trace().rank,
                 .compiles = compile_events_in(join)};
  if (!join.is_on_cpu() && device_name) {
    known.device_name = device_name;
    known.peaks = nominal_peaks(*device_name);
  }
  return real_steps_of(join, steps, known, {likely_launch_share(join.index())});
}

void say_what_is_missing(const Join& join, Imported& file) {
  const ScopeIndex& index = join.index();
  const auto say = [&](const std::string& what) { file.add_remark("not in the trace", what); };
  if (!index.has(ScopeKind::kStep)) {
    file.add_remark("no step marks",
                    "It has no step marks, so all of it counts as one step. Give the profiler a schedule, "
                    "and call its step() after each step");
  }
  if (join.is_on_cpu())
    say("It holds no GPU work, so its ops are timed on the CPU. If the script uses a GPU, profile with "
        "ProfilerActivity.CUDA too");
  if (!index.has(ScopeKind::kOp))
    return say("It has no ops, and so no phases, FLOPs or modules. Profile with ProfilerActivity.CPU too");
  if (std::ranges::all_of(join.trace().labels,
                          [](const Label& label) { return label.arguments.shapes.empty(); }))
    say("It has no shapes, and so no FLOPs or bytes. Profile with record_shapes=True");
  if (!index.has(ScopeKind::kFrame))
    say("It has no stacks, and so no modules or source lines. Profile with with_stack=True");
}

}  // namespace

void add_kernel_profiles(const Join& join, std::span<const Work> work, const std::vector<StepSpan>& steps,
                         Imported& file) {
  const Trace& trace = join.trace();
  std::map<std::string, LaunchTable> tables = tables_of(join, work);
  for (const Work& piece : work)
    tables.at(device_of(trace, piece)).add_interval(piece.start_ns, duration_of(piece).value_or(0));
  for (auto& [device, table] : tables) {
    KernelProfile& profile =
        table.finish(file, rank_suffix(trace) + (tables.size() > 1 ? ", " + device : ""));
    profile.device = device;
    profile.rank = trace.rank;
    for (const StepSpan& step : join.index().has(ScopeKind::kStep) ? steps : std::vector<StepSpan>{})
      profile.steps_ns.push_back(step.duration_ns);
  }
}

void add_trace(ChromeTrace& events, std::optional<std::int64_t> rank,
               const std::optional<std::string>& device_name, Imported& file) {
  if (events.is_empty()) return;
  file.add_format(events.is_nvfusers() ? "NVFUSER_TRACE" : "torch.profiler trace");
  const std::vector<HostScope> scopes = events.host_scopes().scopes();
  if (!scopes.empty())
    file.run.host_profiles.push_back({.name = file.name,
                                      .provider = std::string(events.is_nvfusers() ? kNvfuser : "unknown"),
                                      .scopes = scopes});
  file.add_damage(events.host_scopes().unpaired(),
                  "Some scopes lack their begin or their end, so only what ended within them is counted");

  Trace trace = events.take_trace();
  trace.rank = rank;
  trace.name = valid_text(file.name) + rank_suffix(trace);
  std::vector<StepSpan> steps;
  {
    const Join join(trace);
    steps = steps_of(join);
    // Before the kernels, which then fit into the memory that summing the ops needs for a while.
    std::vector<RealStep> real_steps = imported_steps(join, steps, device_name);
    add_kernel_profiles(join, join.work(), steps, file);
    if (join.work().empty() && scopes.empty()) {
      add_problem(file.run.problems,
                  warning("no kernels", file.name + ": The trace holds no kernels and no ops. Profile with "
                                                    "ProfilerActivity.CPU and ProfilerActivity.CUDA."));
    }
    if (join.work().empty() || steps.empty()) return;
    say_what_is_missing(join, file);
    file.run.append({.real_steps = std::move(real_steps)});
  }
  keep_trace(std::move(trace), steps, file);
}

void keep_trace(Trace trace, const std::vector<StepSpan>& steps, Imported& file) {
  if (const std::size_t kept = keep_some_steps(trace, steps, kMostKeptEvents); kept < steps.size()) {
    file.add_remark(
        kLargeTraceProblem,
        fmt::format("Every total covers all of it, but the run keeps the single events of only {}",
                    kept == 0 ? "part of a step" : fmt::format("{} of its {} steps", kept, steps.size())));
  }
  file.run.traces.push_back(std::move(trace));
}

}  // namespace fusescope
