#include "core/timeline/timeline_lanes.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "core/model/strings.h"
#include "core/ops/kernel_label.h"
#include "core/ops/work_kind.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostLaneRows = 48;

bool overlaps_any(const SpanRow& row, const Span& span) {
  const auto next = std::ranges::upper_bound(row, span.from_ns, {}, &Span::to_ns);
  return next != row.end() && next->from_ns < span.to_ns;
}

// Autograd's thread works while the script's waits, so one lane can show both.
bool merge_lane_into(Lane& lane, const Lane& other) {
  for (std::size_t row = 0; row < std::min(lane.rows.size(), other.rows.size()); ++row) {
    if (std::ranges::any_of(other.rows[row],
                            [&](const Span& span) { return overlaps_any(lane.rows[row], span); }))
      return false;
  }
  lane.rows.resize(std::max(lane.rows.size(), other.rows.size()));
  for (std::size_t row = 0; row < other.rows.size(); ++row) {
    SpanRow& spans = lane.rows[row];
    const auto added = spans.insert(spans.end(), other.rows[row].begin(), other.rows[row].end());
    std::ranges::inplace_merge(spans, added, {},
                               [](const Span& span) { return std::pair(span.from_ns, span.to_ns); });
  }
  return true;
}

class LaneMaker {
 public:
  LaneMaker(Timeline& timeline, std::size_t number)
      : timeline_(timeline), number_(number), process_(*timeline.processes[number]), join_(process_.join) {}

  void add_all() {
    // These two halves take about as long.
    std::future<void> cutting = std::async(std::launch::async, [this] { cut_steps(); });
    add_scopes(ScopeKind::kApi, "CUDA calls");
    add_scopes(ScopeKind::kModule, "Modules");
    add_scopes(ScopeKind::kAnnotation, "Annotations");
    add_scopes(ScopeKind::kOp, "Ops");
    add_scopes(ScopeKind::kFrame, "Python");
    cutting.get();
    add_steps();
    std::map<std::string, std::vector<const Work*>> work;
    for (const Work& piece : join_.work()) work[join_.device_of(piece)].push_back(&piece);
    std::vector<std::string_view> kernels;
    kernels.reserve(process_.trace.launch_labels.size());
    for (const LaunchLabel& label : process_.trace.launch_labels) kernels.push_back(label.kernel.name);
    kernel_labels_ = distinct_labels(kernels);
    for (auto& [device, own] : work) {
      std::ranges::stable_sort(own, {}, &Work::start_ns);
      const std::string prefix = work.size() > 1 ? device + " " : "";
      add_gaps(device, prefix, own);
      add_work(device, prefix, own);
    }
  }

 private:
  std::uint32_t add_name(SpanName name) {
    if (name.full.empty()) name.full = name.text;
    timeline_.names.push_back(std::move(name));
    return static_cast<std::uint32_t>(timeline_.names.size() - 1);
  }

  // Spans have to come in the order of their starts.
  void put(Lane& lane, std::int64_t from_ns, std::int64_t to_ns, std::uint32_t name, std::ptrdiff_t item) {
    const Span span{from_ns - process_.zero_ns, to_ns - process_.zero_ns, 0, name,
                    static_cast<std::int32_t>(item)};
    if (span.to_ns < 0 || span.from_ns > timeline_.length_ns) return;
    const auto row =
        std::ranges::find_if(lane.rows, [&](const SpanRow& own) { return own.back().to_ns <= span.from_ns; });
    if (row != lane.rows.end()) return row->push_back(span);
    if (lane.rows.size() < kMostLaneRows) return lane.rows.push_back({span});
    ++timeline_.too_deep;
  }

  void keep(Lane lane) {
    for (SpanRow& row : lane.rows) {
      for (std::size_t index = 1; index < row.size(); ++index)
        row[index].covered_ns = row[index - 1].covered_ns + row[index - 1].ns();
    }
    lane.process = number_;
    if (!lane.rows.empty()) timeline_.lanes.push_back(std::move(lane));
  }

  void cut_steps() {
    const bool has_graph_breaks = std::ranges::any_of(process_.real_steps, [](const RealStep* step) {
      return step->count_of(CompileKind::kGraphBreak) > 0;
    });
    for (const StepSpan& step : process_.steps) {
      const PhaseTimeline phases(join_, step);
      std::ranges::copy(phases.parts(), std::back_inserter(process_.phases));
      std::ranges::copy(host_timeline(join_, step, phases, has_graph_breaks), std::back_inserter(pieces_));
    }
  }

  void add_steps() {
    Lane steps{LaneKind::kSteps, "Steps"};
    for (const StepSpan& step : process_.steps) {
      const std::ptrdiff_t place = &step - process_.steps.data();
      put(steps, step.from_ns, step.to_ns, add_name({fmt::format("step {}", place + 1), "", steps.kind}),
          place);
    }
    // The ranks of a job take their steps together.
    if (number_ == 0 || !timeline_.is_on_one_clock) keep(std::move(steps));
    Lane phases{LaneKind::kPhases, "Phases"};
    const auto first_name = static_cast<std::uint32_t>(timeline_.names.size());
    for (std::size_t phase = 0; phase < kCountOf<Phase>; ++phase)
      add_name({.text = std::string(names_of(Phase{})[phase]),
                .kind = phases.kind,
                .phase = static_cast<Phase>(phase)});
    for (const PhaseTimeline::Part& part : process_.phases)
      put(phases, part.from_ns, part.to_ns, first_name + static_cast<std::uint32_t>(part.phase),
          &part - process_.phases.data());
    keep(std::move(phases));
  }

  void add_gaps(const std::string& device, const std::string& prefix, const std::vector<const Work*>& work) {
    Lane lane{LaneKind::kIdle, prefix + (join_.is_on_cpu() ? "No op works" : "GPU idle"), 0, device};
    const auto first_name = static_cast<std::uint32_t>(timeline_.names.size());
    for (std::size_t cause = 0; cause < kCountOf<Cause>; ++cause) {
      const std::string text(names_of(Cause{})[cause]);
      add_name(
          {.text = text, .full = "idle: " + text, .kind = lane.kind, .cause = static_cast<Cause>(cause)});
    }
    for (const IdleGap& gap : idle_gaps(join_, work, pieces_)) {
      put(lane, gap.from_ns, gap.to_ns, first_name + static_cast<std::uint32_t>(gap.host.cause),
          std::ssize(process_.gaps));
      process_.gaps.push_back(gap);
    }
    keep(std::move(lane));
  }

  std::uint32_t name_of(const Work& work) {
    const std::int64_t op = work.op == kNoScope ? std::int64_t{-1} : join_.index().scope(work.op).label;
    const auto [known, is_new] =
        work_names_.try_emplace({work.launch == nullptr ? 0 : work.launch->label, op});
    if (!is_new) return known->second;
    const Kernel kernel = join_.kernel_of(work);
    return known->second = add_name(
               {work.launch == nullptr ? kernel.name.str() : kernel_labels_[work.launch->label], kernel.name,
                LaneKind::kWork, work_kind(kernel, op < 0 ? "" : join_.index().label(work.op).name)});
  }

  void add_work(const std::string& device, const std::string& prefix, const std::vector<const Work*>& work) {
    std::map<std::uint32_t, Lane> streams;
    for (const Work* piece : work) {
      put(streams[piece->launch == nullptr ? 0 : piece->launch->stream], piece->start_ns, piece->end_ns,
          name_of(*piece), piece - join_.work().data());
    }
    int count = 0;
    for (auto& [stream, lane] : streams) {
      const std::string title = join_.is_on_cpu()     ? "Working ops"
                                : streams.size() == 1 ? "Kernels"
                                                      : fmt::format("Stream {}", ++count);
      keep({LaneKind::kWork, prefix + title, 0, device, std::move(lane.rows)});
    }
  }

  [[nodiscard]] SpanName name_of(const Label& label, LaneKind kind) const {
    constexpr std::string_view kAutograd = "autograd::engine::evaluate_function: ";
    if (kind == LaneKind::kCode) {
      const std::string what = label.text.empty() ? label.name : std::string(trimmed(label.text));
      const std::string text = what + "  " + place_text({label.file, label.line});
      return {text, text + " " + label.name, kind};
    }
    if (label.name.starts_with(kAutograd)) return {label.name.substr(kAutograd.size()), label.name, kind};
    if (kind != LaneKind::kModules || process_.real_steps.empty()) return {label.name, "", kind};
    const std::vector<TracedModule>& modules = process_.real_steps.front()->modules;
    const auto module = std::ranges::find(modules, label.name, &TracedModule::path);
    const bool needs_class = module != modules.end() && !label.name.starts_with(module->class_name);
    return {needs_class ? label.name + " (" + module->class_name + ")" : label.name, "", kind};
  }

  void add_scopes(ScopeKind scope_kind, const std::string& title) {
    const ScopeIndex& index = join_.index();
    std::vector<std::optional<std::uint32_t>> names(process_.trace.labels.size());
    std::map<std::uint32_t, Lane> threads;
    index.each(scope_kind, [&](ScopeId id) {
      const Scope& scope = index.scope(id);
      const std::optional<LaneKind> kind = lane_kind_of(index.label(id));
      if (!kind) return;
      if (!names[scope.label]) names[scope.label] = add_name(name_of(index.label(id), *kind));
      Lane& lane = threads[scope.thread];
      lane.kind = *kind;
      put(lane, scope.start_ns, scope.end_ns, *names[scope.label], id);
    });
    if (threads.empty()) return;
    Lane main = std::move(
        threads.extract(threads.contains(join_.main_thread()) ? join_.main_thread() : threads.begin()->first)
            .mapped());
    main.title = title;
    std::erase_if(threads, [&](const auto& other) { return merge_lane_into(main, other.second); });
    keep(std::move(main));
    int count = 1;
    for (auto& [thread, lane] : threads) {
      lane.title = fmt::format("{}, thread {}", title, ++count);
      keep(std::move(lane));
    }
  }

  Timeline& timeline_;
  std::size_t number_;
  TimelineProcess& process_;
  const Join& join_;
  std::vector<HostPiece> pieces_;
  std::vector<std::string> kernel_labels_;
  std::map<std::pair<std::uint32_t, std::int64_t>, std::uint32_t>
      work_names_;  // By the kernel's and op's label
};

}  // namespace

void add_lanes(Timeline& timeline, std::size_t process) { LaneMaker(timeline, process).add_all(); }

std::optional<LaneKind> lane_kind_of(const Label& label) {
  if (label.kind == ScopeKind::kApi) return LaneKind::kCalls;
  if (label.kind == ScopeKind::kModule) return LaneKind::kModules;
  if (label.kind == ScopeKind::kAnnotation) return LaneKind::kMarks;
  if (label.kind == ScopeKind::kOp) return LaneKind::kOps;
  if (label.kind == ScopeKind::kFrame && label.code >= Code::kLibrary) return LaneKind::kCode;
  return std::nullopt;
}

}  // namespace fusescope
