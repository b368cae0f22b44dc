#include "core/import/nvtx.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/model/real_step.h"
#include "core/model/strings.h"
#include "core/trace/roles.h"

namespace fusescope {
namespace {

// By their letters alone, so that "Iteration 12" is "iteration", and "opt.step()" is "optstep".
std::map<std::string, std::vector<Scope>> ranges_by_word(const Trace& trace) {
  std::map<std::string, std::vector<Scope>> ranges;
  for (const Scope& scope : trace.scopes) {
    if (trace.labels[scope.label].kind != ScopeKind::kAnnotation) continue;
    std::string word = lower_case(trace.labels[scope.label].name);
    std::erase_if(word, [](char c) { return c < 'a' || c > 'z'; });
    ranges[word].push_back(scope);
  }
  return ranges;
}

void add_marks(Trace& trace, Label label, const std::vector<Scope>& marks) {
  for (const Scope& mark : marks) trace.scopes.emplace_back(mark).label = trace.labels.size();
  trace.labels.push_back(std::move(label));
}

// From the end of one range to the end of the next, since loading the batch often lies between two.
std::vector<Scope> steps_between(std::vector<Scope> ranges) {
  std::ranges::sort(ranges, {}, &Scope::start_ns);
  std::vector<Scope> steps;
  for (const Scope* last = ranges.data(); const Scope& range : ranges) {
    if (range.thread != last->thread || range.start_ns < last->end_ns) continue;
    steps.emplace_back(range).start_ns = std::exchange(last, &range)->end_ns;
  }
  return steps;
}

}  // namespace

// As "aten::mm, seq = 7, op_id = 31, sizes = [[8, 4], [4, 2]], input_op_ids = [(3,0), (9,0)]"
void describe_nvtx_range(std::string_view text, TraceEvent& event) {
  const auto take_last = [&](std::string_view key) {
    const std::size_t at = text.rfind(key);
    return at == std::string_view::npos ? ""
                                        : std::exchange(text, text.substr(0, at)).substr(at + key.size());
  };
  take_last(", input_op_ids = ");
  event[TraceEvent::kShapes] = take_last(", sizes = ");
  const bool is_torchs = !take_last(", op_id = ").empty();
  event[TraceEvent::kSequence] = take_last(", seq = ");
  const std::string& name = event[TraceEvent::kName] = text;
  // record_function gets a range of the same form.
  if (!event[TraceEvent::kSequence].empty() || name.starts_with("aten::") ||
      (is_torchs && role_of({ScopeKind::kOp, name}) != Role::kNone))
    event[TraceEvent::kCategory] = "cpu_op";
}

void add_marks_of_nvtx_ranges(Trace& trace) {
  const auto has = [&](ScopeKind kind) { return std::ranges::count(trace.labels, kind, &Label::kind) > 0; };
  auto ranges = ranges_by_word(trace);
  for (const char* word : {"iteration", "iter", "trainingstep", "trainstep", "step"}) {
    const std::vector<Scope> steps = steps_between(ranges[word]);
    if (!steps.empty() && !has(ScopeKind::kStep)) add_marks(trace, {ScopeKind::kStep, "step"}, steps);
  }
  if (has(ScopeKind::kOp)) return;  // They show the phases better.
  for (const auto& [word, phase] : {std::pair{"forward", Phase::kForward},
                                    {"backward", Phase::kBackward},
                                    {"optimizer", Phase::kOptimizer},
                                    {"optimizerstep", Phase::kOptimizer},
                                    {"optstep", Phase::kOptimizer}})
    add_marks(trace, {ScopeKind::kPhase, std::string(name_of(phase))}, ranges[word]);
}

}  // namespace fusescope
