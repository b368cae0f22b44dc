#include "core/import/chrome_trace.h"

#include <algorithm>

#include "core/import/launch_table.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"

namespace fusescope {
namespace {

using Event = TraceEvent;

template <typename Key>
std::uint32_t number_of(std::map<Key, std::uint32_t>& numbers, Key key) {
  return numbers.try_emplace(std::move(key), numbers.size()).first->second;
}

template <typename Key>
std::vector<const Key*> by_number(const std::map<Key, std::uint32_t>& numbers) {
  std::vector<const Key*> keys(numbers.size());
  for (const auto& [key, number] : numbers) keys[number] = &key;
  return keys;
}

// "[8, 1, 1]", however it is spaced, becomes "8, 1, 1".
std::optional<std::string> extents_text(std::string_view list) {
  if (list.size() < 3) return std::nullopt;
  std::vector<std::string> extents;
  for (const std::string_view extent : split(list.substr(1, list.size() - 2), ','))
    extents.emplace_back(trimmed(extent));
  return joined(extents, ", ");
}

KernelTotal total_like(const std::array<std::string, 8>& key, const TracedOp* op, bool is_only_kernel) {
  const auto& [kind, device, name, grid, block, registers, shared_bytes, bytes] = key;
  KernelTotal total{.kernel = {name, kind, extents_text(grid), extents_text(block),
                               as_integer(parse_number(registers)), as_integer(parse_number(shared_bytes))}};
  if (const auto moved = parse_number(bytes))
    total.kernel.traffic = traffic_of_bytes(*moved * (contains(name, "DtoD") ? 2 : 1), "from the trace");
  if (op == nullptr) return total;
  total.op = op->name;
  // Autotuning, and a graph's replay, put other kernels under a Triton op.
  if (kind != "kernel" || !is_only_kernel ||
      (op->name.starts_with("triton_") && !name.starts_with("triton_")))
    return total;
  if (!op->config.empty()) total.kernel.config = op->config;
  if (const auto touched = op_bytes(*op)) {
    total.kernel.traffic = traffic_of_bytes(touched->bytes, touched->basis);
    if (!total.kernel.traffic.empty()) total.note = touched->basis;
  }
  return total;
}

}  // namespace

void ChromeTrace::add(const Event& event) {
  ++events_;
  const std::string& phase = event[Event::kPhase];
  const std::string& category = event[Event::kCategory];
  const std::string& name = event[Event::kName];
  if (phase == "B" || phase == "E") {
    const auto time_ns = static_cast<double>(event.nanoseconds(Event::kStart).value_or(0));
    phase == "B" ? scopes_.begin(thread_of(event), name, time_ns)
                 : scopes_.end(thread_of(event), name, time_ns);
  }
  is_nvfusers_ |= name == "TRACE_START" || (phase == "B" && name.starts_with("Fusion"));
  if (phase != "X") return;
  if (is_one_of(category, {"kernel", "Kernel"})) {
    add_launch(event, "kernel");
  } else if (is_one_of(category, {"gpu_memcpy", "Memcpy"})) {
    add_launch(event, "copy");
  } else if (is_one_of(category, {"gpu_memset", "Memset"})) {
    add_launch(event, "memset");
  } else if (name.starts_with("ProfilerStep#") && category != "gpu_user_annotation") {
    if (const auto duration_ns = event.nanoseconds(Event::kDuration); duration_ns > 0)
      steps_ns_.push_back(static_cast<double>(*duration_ns));
  } else if (is_one_of(category, {"cpu_op", "Operator"})) {
    add_op(event);
  } else if (is_one_of(category, {"cuda_runtime", "cuda_driver", "Runtime", "Driver"}) &&
             contains_any(name, {"Launch", "Mem"})) {
    calls_.push_back({event.integer(Event::kCorrelation).value_or(-1),
                      event.integer(Event::kExternalId).value_or(0),
                      event.nanoseconds(Event::kStart).value_or(0), thread_of(event)});
  }
}

void ChromeTrace::add_launch(const Event& event, const char* kind) {
  const std::string& device = event[event[Event::kDevice].empty() ? Event::kProcess : Event::kDevice];
  const std::uint32_t kernel = number_of(
      kernel_numbers_, {kind, device, event[Event::kName], event[Event::kGrid], event[Event::kBlock],
                        event[Event::kRegisters], event[Event::kSharedBytes], event[Event::kBytes]});
  launches_.push_back(
      {event.integer(Event::kCorrelation).value_or(-2), event.integer(Event::kExternalId).value_or(0),
       event.nanoseconds(Event::kStart).value_or(0), event.nanoseconds(Event::kDuration), kernel});
}

void ChromeTrace::add_op(const Event& event) {
  TracedOp op{event[Event::kName]};
  if (has_byte_rule(op.name))
    op = {op.name,
          event[Event::kShapes],
          event[Event::kStrides],
          event[Event::kTypes],
          event[Event::kGigabytes],
          event[Event::kKernelArguments]};
  if (!op.config.empty() && !event[Event::kWarps].empty()) op.config += ",num_warps=" + event[Event::kWarps];
  const std::int64_t start_ns = event.nanoseconds(Event::kStart).value_or(0);
  ops_.push_back({event.integer(Event::kExternalId).value_or(0), start_ns,
                  start_ns + event.nanoseconds(Event::kDuration).value_or(0), thread_of(event),
                  number_of(op_numbers_, std::move(op))});
}

std::uint32_t ChromeTrace::thread_of(const Event& event) {
  return number_of(thread_numbers_, event[Event::kThread]);
}

// Some versions of torch give a launch no external id, or a wrong one. The op that was running decides then.
void ChromeTrace::find_ops() {
  constexpr int kMostSiblings = 64;
  const auto place = [](const OpEvent& op) { return std::tuple(op.thread, op.start_ns, -op.end_ns); };
  std::ranges::sort(ops_, {}, place);
  std::ranges::sort(calls_, {}, &ApiCall::correlation);
  std::vector<const OpEvent*> by_id;
  by_id.reserve(ops_.size());
  for (const OpEvent& op : ops_) by_id.push_back(&op);
  std::ranges::sort(by_id, {}, &OpEvent::external_id);
  for (Launch& launch : launches_) {
    const auto call = std::ranges::lower_bound(calls_, launch.correlation, {}, &ApiCall::correlation);
    const bool has_call = call != calls_.end() && call->correlation == launch.correlation;
    const auto runs_during_call = [&](const OpEvent& op) {
      return op.start_ns <= call->start_ns && call->start_ns <= op.end_ns;
    };
    const std::int64_t id = launch.external_id == 0 && has_call ? call->external_id : launch.external_id;
    const auto named = std::ranges::lower_bound(by_id, id, {}, &OpEvent::external_id);
    if (id != 0 && named != by_id.end() && (*named)->external_id == id &&
        (!has_call || runs_during_call(**named)))
      launch.op = *named;
    if (launch.op != nullptr || !has_call) continue;
    auto op =
        std::ranges::upper_bound(ops_, std::tuple(call->thread, call->start_ns, std::int64_t{0}), {}, place);
    for (int step = 0;
         step < kMostSiblings && launch.op == nullptr && op != ops_.begin() && (--op)->thread == call->thread;
         ++step) {
      if (runs_during_call(*op)) launch.op = &*op;
    }
  }
}

void ChromeTrace::add_kernel_profiles(Imported& file, std::optional<std::int64_t> rank) {
  find_ops();
  const auto kernels = by_number(kernel_numbers_);
  const auto ops = by_number(op_numbers_);
  std::vector<const OpEvent*> launchers;
  for (const Launch& launch : launches_) {
    if (kernels[launch.kernel]->front() == "kernel") launchers.push_back(launch.op);
  }
  std::ranges::sort(launchers);
  std::map<std::string, LaunchTable> tables;
  std::map<std::tuple<std::uint32_t, const TracedOp*, bool>, std::size_t> rows;
  for (const Launch& launch : launches_) {
    const KernelKey& kernel = *kernels[launch.kernel];
    LaunchTable& table = tables[kernel[1]];
    const TracedOp* op = launch.op == nullptr ? nullptr : ops[launch.op->op];
    const auto [first, last] = std::equal_range(launchers.begin(), launchers.end(), launch.op);
    const bool is_only_kernel = last - first == 1;
    const auto [row, is_new] = rows.try_emplace({launch.kernel, op, is_only_kernel});
    if (is_new) row->second = table.row_for(total_like(kernel, op, is_only_kernel));
    table.add(row->second, launch.duration_ns ? std::optional<double>(*launch.duration_ns) : std::nullopt);
    table.add_interval(launch.start_ns, launch.duration_ns.value_or(0));
  }
  for (auto& [device, table] : tables) {
    const std::string suffix =
        (rank ? ", rank " + std::to_string(*rank) : "") + (tables.size() > 1 ? ", cuda:" + device : "");
    KernelProfile& profile = table.finish(file, suffix);
    profile.device = "cuda:" + device;
    profile.rank = rank;
    profile.steps_ns = steps_ns_;
  }
}

void ChromeTrace::finish(Imported& file, std::optional<std::int64_t> rank) {
  const std::vector<HostScope> scopes = scopes_.scopes();
  if (events_ == 0) return;
  file.add_format(is_nvfusers_ ? "NVFUSER_TRACE" : "torch.profiler trace");
  add_kernel_profiles(file, rank);
  if (!scopes.empty())
    file.run.host_profiles.push_back(
        {.name = file.name, .provider = std::string(is_nvfusers_ ? kNvfuser : "unknown"), .scopes = scopes});
  file.add_damage(scopes_.unpaired(),
                  "Some scopes lack their begin or their end, so only what ended within them is counted");
  if (launches_.empty() && scopes.empty()) {
    add_problem(file.run.problems,
                {"warning", "no kernels", 1,
                 file.name + ": The trace holds no GPU work. Profile with ProfilerActivity.CUDA."});
  }
}

}  // namespace fusescope
