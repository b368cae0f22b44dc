#include "core/trace/phases.h"

#include <algorithm>

#include "core/trace/stretches.h"

namespace fusescope {
namespace {

// From the lowest. Forward may be run again inside backward, and an optimizer may step from its hooks.
constexpr std::array kPhaseLayers{Phase::kForward, Phase::kBackward, Phase::kOptimizer, Phase::kInput};

int layer_of(Phase phase) {
  return static_cast<int>(std::ranges::find(kPhaseLayers, phase) - kPhaseLayers.begin());
}

std::vector<Stretch> phase_evidence(const Join& join, const StepSpan& step) {
  const ScopeIndex& index = join.index();
  std::vector<Stretch> evidence;
  const auto add = [&](ScopeId id, Phase phase) {
    evidence.push_back({index.scope(id).start_ns, index.scope(id).end_ns, layer_of(phase)});
  };
  const auto note = [&](ScopeId id) {
    const Role role = index.role(id);
    if (role == Role::kLoader && index.scope(id).thread == join.main_thread()) add(id, Phase::kInput);
    if (role == Role::kOptimizer) add(id, Phase::kOptimizer);
    if (role == Role::kForward || role == Role::kCompiledCall) add(id, Phase::kForward);
    if (role == Role::kBackward || role == Role::kBackwardNode) add(id, Phase::kBackward);
    if (role != Role::kBackwardNode) return;
    if (const ScopeId origin = join.forward_op_of(id); origin != kNoScope) add(origin, Phase::kForward);
  };
  // Our own marks are also made in untraced steps, so going by them alone keeps both kinds of step alike.
  index.has(ScopeKind::kPhase) ? index.each(ScopeKind::kPhase, step.from_ns, step.to_ns, note)
                               : index.each(step.from_ns, step.to_ns, note);
  return evidence;
}

// Lightning and L-BFGS give the optimizer a closure, in which forward and backward run.
void start_optimizers_after_closures(std::vector<Stretch>& evidence) {
  std::vector<std::int64_t> backward_ends_ns;
  for (const Stretch& stretch : evidence) {
    if (stretch.layer == layer_of(Phase::kBackward)) backward_ends_ns.push_back(stretch.to_ns);
  }
  std::ranges::sort(backward_ends_ns);
  for (Stretch& stretch : evidence) {
    if (stretch.layer != layer_of(Phase::kOptimizer)) continue;
    const auto after = std::ranges::lower_bound(backward_ends_ns, stretch.to_ns);
    if (after != backward_ends_ns.begin()) stretch.from_ns = std::max(stretch.from_ns, *(after - 1));
  }
}

// Moving the batch, the loss and clipping have no scope of their own, but they have their place.
Phase phase_between(Phase before, Phase after) {
  if (before == Phase::kInput && (after == Phase::kInput || after == Phase::kForward)) return Phase::kInput;
  if (before == Phase::kForward && (after == Phase::kForward || after == Phase::kBackward))
    return Phase::kForward;
  if (before == Phase::kBackward && (after == Phase::kBackward || after == Phase::kOptimizer)) return after;
  return Phase::kOther;
}

}  // namespace

PhaseTimeline::PhaseTimeline(const Join& join, const StepSpan& step) {
  std::vector<Stretch> evidence = phase_evidence(join, step);
  start_optimizers_after_closures(evidence);
  const std::vector<Stretch> seen = topmost(std::move(evidence), step.from_ns, step.to_ns);
  const auto shown = [&](std::size_t place) {
    return place >= seen.size() || seen[place].layer == kUncovered ? Phase::kOther
                                                                   : kPhaseLayers.at(seen[place].layer);
  };
  const auto shows = [&](Phase phase) {
    return std::ranges::count(seen, layer_of(phase), &Stretch::layer) > 0;
  };
  const bool shows_forward = shows(Phase::kForward);
  // Without ops or marks, nothing shows that there is no backward.
  const bool is_bare_inference = (join.index().has(ScopeKind::kOp) || join.index().has(ScopeKind::kPhase)) &&
                                 !shows_forward && !shows(Phase::kBackward) && !shows(Phase::kOptimizer);
  for (std::size_t place = 0; place < seen.size(); ++place) {
    Phase phase = shown(place);
    if (seen[place].layer == kUncovered) phase = phase_between(shown(place - 1), shown(place + 1));
    if (phase == Phase::kOther &&
        (is_bare_inference || (!shows_forward && shown(place + 1) == Phase::kBackward)))
      phase = Phase::kForward;
    if (parts_.empty() || parts_.back().phase != phase) parts_.push_back({seen[place].from_ns, 0, phase});
    parts_.back().to_ns = seen[place].to_ns;
  }
}

const PhaseTimeline::Part& PhaseTimeline::part_at(std::int64_t time_ns) const {
  const auto part = std::ranges::upper_bound(parts_, time_ns, {}, &Part::to_ns);
  return part == parts_.end() ? parts_.back() : *part;
}

}  // namespace fusescope
