#include "core/tune/candidates.h"

#include <algorithm>
#include <set>

#include "core/findings/finding.h"
#include "core/launch/machine.h"
#include "core/model/strings.h"
#include "core/tune/epochs.h"

namespace fusescope {
namespace {

constexpr double kNotableWorkShare = 0.01;  // Of all work, since other switches may take the idle time away
// What a switch that no finding prices is hoped to win, of the work that it changes, and at most of the step.
constexpr double kHopedShareOfWork = 0.25;
constexpr double kHopedShareOfStep = 0.03;

double work_ns(const RealStep& step, std::string_view work) {
  double ns = 0;
  for (const OpTotal& op : step.ops) {
    const bool is_clipping = op.phase != Phase::kForward && op.phase != Phase::kBackward &&
                             contains_any(op.op.value_or(""), {"_foreach_norm", "vector_norm"});
    // Only the math form of scaled_dot_product_attention has this op.
    const bool is_attention = contains(op.op.value_or(""), "safe_softmax");
    if (work == kAnyWork || name_of(op.kind) == work || (work == kClippingWork && is_clipping) ||
        (work == "attention" && is_attention))
      ns += op.device_ns;
  }
  return ns;
}

std::optional<SwitchCandidate> candidate_for(Switch which, const RealStep& step,
                                             const std::vector<Finding>& findings) {
  const SwitchTraits what = traits_of(which);
  SwitchCandidate candidate{which};
  double related_ns = 0;
  for (const Finding& finding : findings) {
    const double ns = finding.worth_ns.value_or(0);
    if (finding.step != &step) continue;
    if (finding.remedy == which) {
      candidate.predicted_ns = candidate.predicted_ns.value_or(0) + ns;
      candidate.hope_ns += ns + finding.blocked_ns;
    } else if (std::ranges::count(what.findings, finding.kind) > 0) {
      related_ns += (ns + finding.blocked_ns) / 2;
    }
  }
  const double own_work_ns = step.is_on_cpu() || what.work.empty() ? 0 : work_ns(step, what.work);
  const double guess_ns = own_work_ns < kNotableWorkShare * work_ns(step, kAnyWork)
                              ? 0
                              : std::min(kHopedShareOfWork * own_work_ns, kHopedShareOfStep * step.step_ns());
  candidate.hope_ns = std::max({candidate.hope_ns, related_ns, guess_ns});
  return candidate.hope_ns > 0 ? std::optional(candidate) : std::nullopt;
}

// Without those that would change nothing.
std::vector<std::string> uses_to_try(Switch which, const TrialResult& first, const RealStep& step) {
  std::vector<std::string> uses = traits_of(which).uses;
  if (which == Switch::kAttentionBackend) {
    const bool has_cudnn = std::ranges::any_of(
        step.ops, [](const OpTotal& op) { return contains(op.op.value_or(""), "cudnn_attention"); });
    std::erase(uses, has_cudnn ? "cudnn" : "cudnn last");
  } else if (which == Switch::kThreads) {
    for (const int count :
         std::set<int, std::greater<>>{core_count(), (core_count() + 1) / 2, (core_count() + 7) / 8}) {
      if (count != first.threads) uses.push_back(std::to_string(count));
    }
  }
  return uses;
}

// A traced step starts no workers, so no finding prices that. It comes before more workers, which take
// longer to start.
double hope_for_kept_workers(const std::vector<SwitchCandidate>& others, const RealStep& step) {
  double ns = kHopedShareOfStep * step.step_ns();
  for (const SwitchCandidate& own : others) ns += own.traits().touches_data ? own.hope_ns : 0;
  return ns;
}

void drop_outdone(std::vector<SwitchCandidate>& candidates) {
  const auto has = [&](Switch which) {
    return std::ranges::any_of(
        candidates, [&](const SwitchCandidate& own) { return own.which == which && !own.obstacle; });
  };
  // It compiles the model itself, for sizes that do not change.
  if (has(Switch::kStaticCache))
    std::erase_if(candidates, [](const SwitchCandidate& own) {
      return own.which == Switch::kCompile || own.traits().need != SwitchNeed::kNothing;
    });
  if (has(Switch::kOnePassOptimizer))
    std::erase_if(candidates,
                  [](const SwitchCandidate& own) { return own.which == Switch::kCompiledClipping; });
}

}  // namespace

bool is_compiled(const Run& traced) {
  return std::ranges::any_of(traced.real_steps,
                             [](const RealStep& step) { return step.compiler.value_or("eager") != kEager; });
}

std::vector<SwitchCandidate> candidates_for(const TrialResult& first, bool allows_precision,
                                            const std::optional<Plan>& choices) {
  const std::vector<Finding> findings = all_findings_of(first.traced);
  const RealStep& step = *leading_steps(first.traced).front();
  std::vector<SwitchCandidate> candidates;
  for (const Switch which : all_values<Switch>()) {
    const SwitchTraits what = traits_of(which);
    std::optional<SwitchCandidate> candidate = candidate_for(which, step, findings);
    if (which == Switch::kPersistentWorkers && short_epoch_steps(first))
      candidate = SwitchCandidate{.which = which, .hope_ns = hope_for_kept_workers(candidates, step)};
    const bool compiles = which == Switch::kCompile || compiles_quickly(which);
    if (!candidate || (compiles && is_compiled(first.traced))) continue;
    if (const auto found = first.obstacles.find(which); found != first.obstacles.end()) {
      // Only a guess spoke for it, so nobody will miss it.
      if (!candidate->predicted_ns && (what.work == kAnyWork || what.work.empty()) && !what.touches_data &&
          !what.lowers_precision)
        continue;
      candidate->obstacle = found->second;
    } else if (what.lowers_precision && !allows_precision) {
      candidate->obstacle = "it lowers precision, which needs --allow precision";
    }
    // Only a compiled model has to be compiled anew for these.
    candidate->is_free =
        !is_compiled(first.traced) && (which == Switch::kAttentionBackend || what.lowers_precision);
    for (const std::string& use : uses_to_try(which, first, step)) {
      candidate->use = use;
      candidates.push_back(*candidate);
      candidate->hope_ns /= 2;
    }
  }
  drop_outdone(candidates);
  if (choices && choices->switches.contains(Switch::kCompilers)) {
    candidates.push_back({Switch::kCompilers, choices->switches.at(Switch::kCompilers).use,
                          1000 * choices->predicted_gain_us,
                          std::max(1000 * choices->predicted_gain_us, kHopedShareOfStep * step.step_ns())});
  }
  return candidates;
}

}  // namespace fusescope
