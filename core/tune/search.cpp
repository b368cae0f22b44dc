#include "core/tune/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/stats/quantile.h"
#include "core/tune/gain.h"
#include "core/tune/trial_log.h"
#include "core/tune/value_check.h"

namespace fusescope {
namespace {

// Once the step has shrunk to this share, something else may limit it, so a switch gets another chance.
constexpr double kShareForRetry = 0.9;
constexpr std::array kCostWeights{1.0, 2.0, 20.0};

struct Entry {
  SwitchCandidate candidate;
  SwitchOutcome outcome;
  std::optional<double> tried_at_ns;  // The best step when it was last tried
  bool is_final = false;

  [[nodiscard]] bool is_kept() const { return outcome.outcome == Outcome::kKept; }
  [[nodiscard]] double promise() const {
    return candidate.hope_ns / kCostWeights.at(static_cast<std::size_t>(candidate.traits().cost)) /
           (tried_at_ns ? 2 : 1);
  }
};

class Search {
 public:
  Search(const TrialResult& first, const std::vector<SwitchCandidate>& candidates, const TrialRunner& run,
         const SearchOptions& options)
      : options_(options),
        log_(first, run, options),
        values_(first, [this](const TrialRequest& request) { return log_.start(request); }),
        was_compiled_(is_compiled(first.traced)) {
    for (const SwitchCandidate& own : candidates) {
      entries_.push_back({own,
                          {use_text(own.which, own.use),
                           Outcome::kNotTried,
                           own.obstacle.value_or(""),
                           {},
                           own.predicted_ns},
                          {},
                          own.obstacle.has_value()});
    }
  }

  Tuning run() {
    while (Entry* entry = next()) try_adding(*entry);
    for (Entry& entry : entries_) {
      if (entry.is_kept()) try_without(entry);
    }
    Tuning tuning{kept_, log_.records(kept_), {}, kept_.empty() ? "" : checked_};
    const std::map<Switch, std::string>& code = log_.timed(kept_).code;
    for (Entry& entry : entries_) {
      if (entry.outcome.reason.empty()) entry.outcome.reason = why_untried(entry);
      if (entry.is_kept() && code.contains(entry.candidate.which))
        entry.outcome.code = code.at(entry.candidate.which);
      tuning.outcomes.push_back(entry.outcome);
    }
    return tuning;
  }

 private:
  [[nodiscard]] bool has_compiler() const { return was_compiled_ || kept_.contains(Switch::kCompile); }
  double best_ns() { return *median(log_.timed(kept_).record.steps_ns); }

  Entry* compile_entry() {
    const auto found =
        std::ranges::find(entries_, Switch::kCompile, [](const Entry& own) { return own.candidate.which; });
    return found == entries_.end() ? nullptr : &*found;
  }

  // Compiling alone can lose to its guards where the host is the limit, and still win with CUDA graphs.
  bool lacks_compiler(const Entry& entry) {
    if (entry.candidate.traits().need != SwitchNeed::kCompiledModel || has_compiler()) return false;
    const Entry* compile = compile_entry();
    return entry.candidate.which != Switch::kCudaGraphs || compile == nullptr || !compile->outcome.gain_ns;
  }

  [[nodiscard]] bool is_superseded(const Entry& entry) const {
    return entry.candidate.traits().need == SwitchNeed::kEagerModel && has_compiler();
  }

  std::string why_untried(const Entry& entry) {
    if (is_superseded(entry)) return "the compiler does that by itself";
    if (log_.was_stopped()) return "stopped by Ctrl-C";
    return lacks_compiler(entry) ? "it needs a compiled model"
                                 : "the budget had no room for it; raise --budget";
  }

  Entry* next() {
    Entry* best = nullptr;
    for (Entry& entry : entries_) {
      const bool is_open = !entry.is_final && !entry.is_kept() && !lacks_compiler(entry) &&
                           !is_superseded(entry) &&
                           best_ns() < kShareForRetry * entry.tried_at_ns.value_or(INFINITY);
      if (is_open && log_.has_time_for(log_.expected_s(entry.candidate.traits().cost)) &&
          (best == nullptr || entry.promise() > best->promise()))
        best = &entry;
    }
    return best;
  }

  void settle(Entry& entry, Outcome outcome, std::string reason) const {
    entry.outcome.outcome = outcome;
    entry.outcome.reason = std::move(reason);
    options_.on_notice(
        fmt::format("{} is {}: {}.", entry.outcome.name, name_of(outcome), entry.outcome.reason));
  }

  Gain compare(const Uses& with, const Uses& without) {
    const auto gain = [&] {
      return gain_of(log_.timed(with).record.steps_ns, log_.timed(without).record.steps_ns);
    };
    if (gain().needs_repeat && log_.has_time_for(2 * log_.expected_s(SwitchCost::kStart))) {
      log_.time_again(without);
      log_.time_again(with);
    }
    return gain();
  }

  void try_adding(Entry& entry) {
    const SwitchCandidate& candidate = entry.candidate;
    Uses uses = kept_;
    uses[candidate.which] = candidate.use;
    const bool brings_compiler = candidate.traits().need == SwitchNeed::kCompiledModel && !has_compiler();
    if (brings_compiler) uses[Switch::kCompile] = "on";
    entry.tried_at_ns = best_ns();
    entry.is_final = true;

    const TrialResult& result = log_.timed(uses);
    if (result.end == TrialEnd::kOutOfTime || result.end == TrialEnd::kStopped) {
      if (entry.outcome.reason.empty()) entry.outcome.reason = result.record.status.text();
      return;
    }
    if (!result.ok()) return settle(entry, Outcome::kRejected, result.record.status.text());
    if (result.asides.contains(candidate.which))
      return settle(entry, Outcome::kRejected,
                    "it stepped aside, since " + result.asides.at(candidate.which));
    if (!result.code.contains(candidate.which))
      return settle(entry, Outcome::kRejected, "it found nothing to change");
    if (result.record.steps_ns.empty() || (candidate.traits().touches_data && result.lives_on_prefetch))
      return settle(entry, Outcome::kRejected,
                    "its steps did not become steady; let the script run for more of them");
    const Gain gain = compare(uses, kept_);
    entry.outcome.gain_ns = gain.ns;
    entry.is_final = gain.is_firm || gain.is_firm_loss;
    if (!gain.is_firm)
      return settle(entry, Outcome::kRejected,
                    (gain.is_firm_loss ? "slower, " : "not firmly faster, ") + gain.text);
    if (const auto refusal = keep(uses)) return settle(entry, Outcome::kRejected, *refusal);

    for (Entry& other : entries_) {
      if (other.is_kept() && other.candidate.which == candidate.which)
        settle(other, Outcome::kRejected, candidate.use + " is faster");
    }
    settle(entry, Outcome::kKept, gain.text + " when it was added");
    if (brings_compiler) {
      compile_entry()->outcome.gain_ns.reset();
      settle(*compile_entry(), Outcome::kKept, "CUDA graphs need it");
    }
  }

  // Returns why not, if their values are not known to be right.
  std::optional<std::string> keep(const Uses& uses) {
    const CheckedValues checked = values_.check(uses, log_.timed(uses));
    if (checked.verdict != CheckedValues::Verdict::kRight) return checked.text;
    kept_ = uses;
    checked_ = checked.text;
    return std::nullopt;
  }

  // Switches interact, so what one won when it was added may be more or less than it wins in the end.
  void try_without(Entry& entry) {
    const bool is_needed =
        entry.candidate.which == Switch::kCompile && std::ranges::any_of(entries_, [](const Entry& own) {
          return own.is_kept() && own.candidate.traits().need == SwitchNeed::kCompiledModel;
        });
    Uses uses = kept_;
    uses.erase(entry.candidate.which);
    if (is_needed ||
        (!log_.has_timed(uses) && !log_.has_time_for(log_.expected_s(entry.candidate.traits().cost))))
      return;
    if (log_.timed(uses).record.steps_ns.empty()) return;
    const Gain gain = gain_of(log_.timed(kept_).record.steps_ns, log_.timed(uses).record.steps_ns);
    entry.outcome.gain_ns = gain.ns;
    entry.outcome.reason = gain.text + " without it";
    // Too few steps to tell are no reason to give up what was firm before.
    if (!gain.is_firm && !gain.needs_repeat && !uses.empty() && !keep(uses))
      settle(entry, Outcome::kRejected, "it wins nothing beside the others, " + entry.outcome.reason);
  }

  const SearchOptions& options_;
  TrialLog log_;
  ValueCheck values_;
  bool was_compiled_;
  std::vector<Entry> entries_;
  Uses kept_;
  std::string checked_;
};

}  // namespace

Tuning search_switches(const TrialResult& first, const std::vector<SwitchCandidate>& candidates,
                       const TrialRunner& run, const SearchOptions& options) {
  return Search(first, candidates, run, options).run();
}

}  // namespace fusescope
