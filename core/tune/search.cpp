#include "core/tune/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/model/strings.h"
#include "core/stats/quantile.h"
#include "core/tune/confirmation.h"
#include "core/tune/epochs.h"
#include "core/tune/gain.h"
#include "core/tune/rounds.h"
#include "core/tune/value_check.h"

namespace fusescope {
namespace {

constexpr double kLeastCostS = 1;  // Starts differ by so much anyway.
constexpr std::string_view kSuperseded = "the compiler does that by itself";

bool needs(Switch one, Switch other) {
  const SwitchTraits traits = traits_of(one);
  return std::ranges::count(traits.brings, other) > 0 ||
         (other == Switch::kCompile && traits.need == SwitchNeed::kCompiledModel);
}

class Search {
 public:
  Search(const TrialResult& first, const std::vector<SwitchCandidate>& candidates, const TrialsRunner& run,
         const SearchOptions& options)
      : options_(options),
        log_(first, run, options),
        values_(first, [this](const TrialRequest& request) { return log_.checked(request); }),
        job_steps_(options.job_steps ? options.job_steps : first.job_steps),
        rounds_(entries_, kept_, log_, is_compiled(first.traced)) {
    if (log_.room() > 1 || has_uneven_steps(first) || short_epoch_steps(first)) log_.forget_first_times();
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
    while (try_next_switches()) {
    }
    drop_needless_switches();
    log_.end_search();
    Confirmation confirmed = confirm();
    Tuning tuning{kept_,           log_.records(kept_), {}, kept_.empty() ? "" : checked_,
                  confirmed.steps, confirmed.wander};
    for (ScriptTrial& trial : confirmed.trials) tuning.trials.at(trial.number - 1) = std::move(trial);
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
  std::string why_untried(const Entry& entry) {
    if (rounds_.is_superseded(entry)) return std::string(kSuperseded);
    if (log_.was_stopped()) return "stopped by Ctrl-C";
    return rounds_.lacks_compiler(entry) ? "it needs a compiled model"
                                         : "the budget had no room for it; raise --budget";
  }

  bool try_next_switches() {
    std::vector<Attempt> attempts = rounds_.next_attempts();
    if (attempts.empty()) return false;
    const auto top =
        std::ranges::find_if(attempts.rbegin(), attempts.rend(), &Entry::stacks, &Attempt::entry);
    const bool has_top = top != attempts.rend() && values_.may_differ(top->uses);
    const std::vector<TrialRequest> checks =
        values_.likely_requests(has_top ? top->uses : attempts.back().uses);
    // A check that compiles would take a round of its own, so the least likely winner makes way for it.
    if (has_top && top != attempts.rbegin() && attempts.size() == log_.free_room() && !checks.empty() &&
        !checks.front().uses.empty())
      attempts.pop_back();
    std::vector<Uses> combinations;
    std::ranges::transform(attempts, std::back_inserter(combinations), &Attempt::uses);
    // Without a likely winner this may be the last round, and spare room saves the one that would follow.
    if (top == attempts.rend() && attempts.front().entry->candidate.traits().cost != SwitchCost::kLongCompile)
      add_all_but_one(combinations, log_.free_room() - std::min(log_.free_room(), checks.size()));
    log_.time(combinations, checks);
    // The fastest goes first, so that one check of values may do for all below it.
    std::ranges::stable_sort(attempts, {}, [&](const Attempt& own) {
      return median(log_.timed(own.uses).record.steps_ns).value_or(INFINITY);
    });
    std::set<Switch> losers;
    // Those above a switch that has failed get another turn.
    std::erase_if(attempts, [&](const Attempt& own) {
      return log_.timed(own.base).record.steps_ns.empty() && log_.timed(own.uses).record.steps_ns.empty();
    });
    for (Attempt& attempt : attempts) {
      if (log_.timed(attempt.base).record.steps_ns.empty()) attempt.base = kept_;
      const TrialResult& result = log_.timed(attempt.uses);
      if (attempt.entry->stacks() && !result.record.steps_ns.empty() &&
          gain_of(result, log_.timed(attempt.base)).is_firm_loss)
        losers.insert(attempt.entry->candidate.which);
    }
    for (const Attempt& attempt : attempts) try_adding(attempt, losers);
    return true;
  }

  void settle(Entry& entry, Outcome outcome, std::string reason) const {
    entry.outcome.outcome = outcome;
    entry.outcome.reason = std::move(reason);
    options_.on_notice(
        fmt::format("{} is {}: {}.", entry.outcome.name, name_of(outcome), entry.outcome.reason));
  }

  Gain compare(const Uses& with, const Uses& without) {
    const auto gain = [&] { return gain_of(log_.timed(with), log_.timed(without)); };
    if (without == kept_ && gain().needs_repeat && log_.has_time_for(2 * log_.expected_s(SwitchCost::kStart)))
      log_.time_again({without, with});
    return gain();
  }

  // Why its trial says nothing about the switch's gain.
  static std::optional<std::string> fault_of(const SwitchCandidate& candidate, const TrialResult& result) {
    if (!result.ok()) return result.record.status.text();
    if (result.asides.contains(candidate.which))
      return "it stepped aside, since " + result.asides.at(candidate.which);
    if (!result.code.contains(candidate.which)) return "it found nothing to change";
    if (result.record.steps_ns.empty() || (candidate.traits().touches_data && result.lives_on_prefetch))
      return "its steps did not become steady; let the script run for more of them";
    return std::nullopt;
  }

  // Whether the whole combination can take the place of the best, with the switches below this one.
  bool can_take_over(const Attempt& attempt, const std::set<Switch>& losers) {
    const TrialResult& result = log_.timed(attempt.uses);
    const Uses own = rounds_.with(kept_, *attempt.entry);
    return std::ranges::includes(attempt.base, kept_) && gain_of(result, log_.timed(kept_)).is_firm &&
           std::ranges::none_of(attempt.uses | std::views::keys, [&](Switch which) {
             return !own.contains(which) && (losers.contains(which) || result.asides.contains(which));
           });
  }

  void try_adding(const Attempt& attempt, const std::set<Switch>& losers) {
    Entry& entry = *attempt.entry;
    const SwitchCandidate& candidate = entry.candidate;
    const TrialResult& result = log_.timed(attempt.uses);
    const std::optional<std::string> fault = fault_of(candidate, result);
    const Uses base = attempt.base == kept_ ? kept_ : log_.effective(attempt.base);
    if (entry.is_kept()) {  // With a switch above it
      if (const Gain gain = fault ? Gain{} : gain_of(result, log_.timed(base)); gain.is_firm) {
        entry.outcome.gain_ns = gain.ns;
        entry.outcome.reason = gain.text + " when it was added";
      }
      return;
    }
    entry.tried_at_ns = median(log_.timed(base).record.steps_ns);
    entry.is_final = std::ranges::includes(kept_, base);  // Otherwise another switch may be at fault.
    entry.has_won = false;
    if (result.end == TrialEnd::kOutOfTime || result.end == TrialEnd::kStopped) {
      if (entry.outcome.reason.empty()) entry.outcome.reason = result.record.status.text();
      return;
    }
    if (fault) return settle(entry, Outcome::kRejected, *fault);
    const Gain gain = compare(attempt.uses, base);
    entry.outcome.gain_ns = gain.ns;
    if (rounds_.is_superseded(entry) && gain.is_firm) entry.outcome.outcome = Outcome::kRejected;
    const std::string reason = gain.text + " when it was added";
    const Uses uses = log_.effective(attempt.uses);
    if ((base != kept_ || attempt.uses != rounds_.with(kept_, entry)) &&
        (gain.is_firm || gain.needs_repeat)) {
      // Small gains may be firm only together.
      const std::string whole = gain_of(result, log_.timed(kept_)).text + " with the switches below it";
      const bool is_needed = gain.is_firm || !gain_of(log_.timed(base), log_.timed(kept_)).is_firm;
      if (is_needed && can_take_over(attempt, losers) && !keep(uses))
        return note_kept(entry, gain.is_firm ? reason : whole);
      return entry.note_win(gain.ns);
    }
    entry.is_final = gain.is_firm || gain.is_firm_loss;
    if (!gain.is_firm)
      return settle(entry, Outcome::kRejected,
                    (gain.is_firm_loss ? "slower, " : "not firmly faster, ") + gain.text);
    if (const auto refusal = keep(uses)) return settle(entry, Outcome::kRejected, *refusal);
    note_kept(entry, reason);
  }

  // Also for those that have come or gone with it.
  void note_kept(Entry& entry, const std::string& reason) {
    settle(entry, Outcome::kKept, reason);
    for (Entry& other : entries_) {
      const auto use = kept_.find(other.candidate.which);
      const bool is_used = use != kept_.end() && use->second == other.candidate.use;
      if (is_used == other.is_kept()) continue;
      const bool is_needed = std::ranges::count(entry.candidate.traits().brings, other.candidate.which) > 0;
      other.outcome.gain_ns.reset();
      other.is_final = true;
      other.has_won = false;
      if (is_used)
        settle(other, Outcome::kKept,
               entry.outcome.name + (is_needed ? " cannot do without it" : " won on top of it"));
      else
        settle(other, Outcome::kRejected,
               other.candidate.which == entry.candidate.which ? entry.outcome.name + " is faster"
                                                              : std::string(kSuperseded));
    }
  }

  // Returns why not, if their values are not known to be right.
  std::optional<std::string> keep(const Uses& uses) {
    log_.expect_checks(values_.likely_requests(uses));
    const CheckedValues checked = values_.check(uses, log_.timed(uses));
    if (checked.verdict != CheckedValues::Verdict::kRight) return checked.text;
    kept_ = uses;
    checked_ = checked.text;
    return std::nullopt;
  }

  // Empty if another switch needs this one.
  [[nodiscard]] std::optional<Uses> kept_without(const Entry& entry) const {
    const Switch which = entry.candidate.which;
    const bool is_needed =
        std::ranges::any_of(kept_ | std::views::keys, [&](Switch other) { return needs(other, which); });
    Uses uses = kept_;
    uses.erase(which);
    const bool has_time =
        log_.has_timed(uses) || log_.has_time_for(log_.expected_s(entry.candidate.traits().cost));
    return entry.is_kept() && !is_needed && has_time ? std::optional(uses) : std::nullopt;
  }

  void add_all_but_one(std::vector<Uses>& combinations, std::size_t room) const {
    for (const Entry& entry : entries_) {
      if (const auto uses = kept_without(entry); uses && !log_.has_timed(*uses) && combinations.size() < room)
        combinations.push_back(*uses);
    }
  }

  void drop_needless_switches() {
    std::vector<Uses> combinations;
    add_all_but_one(combinations, log_.room());
    log_.time(combinations);
    for (Entry& entry : entries_) {
      if (const std::optional<Uses> uses = kept_without(entry)) try_without(entry, *uses);
    }
  }

  // Returns whether it has given anything up. The rest goes too if it fails, or its values are wrong.
  bool give_up(const std::string& reason, const std::function<bool(Switch)>& is_lost) {
    Uses rest = kept_;
    if (std::erase_if(rest, [&](const auto& use) { return is_lost(use.first); }) == 0) return false;
    if (rest.empty() || log_.timed(rest).record.steps_ns.empty() || keep(rest)) kept_.clear();
    for (Entry& entry : entries_) {
      if (entry.is_kept() && !kept_.contains(entry.candidate.which))
        settle(entry, Outcome::kRejected, reason);
    }
    return true;
  }

  void give_up_all(const std::string& reason) {
    for (Entry& entry : entries_) {
      if (entry.is_kept()) entry.outcome.gain_ns.reset();
    }
    give_up(reason, [](Switch /*which*/) { return true; });
  }

  Confirmation confirm() {
    if (kept_.empty() || log_.was_stopped()) return {};
    Confirmation found = confirm_plan(kept_, log_);
    if (!job_steps_) job_steps_ = found.job_steps;
    if (log_.was_stopped() && !(found.gain && found.gain->is_firm())) return {};
    if (found.failure) {
      give_up_all("in a longer run " + *found.failure);
    } else if (found.aside) {
      const Switch aside = found.aside->first;
      give_up(
          fmt::format("in a longer run `{}` stepped aside, since {}", name_of(aside), found.aside->second),
          [&](Switch which) { return which == aside || needs(which, aside); });
      return confirm();
    } else if (!found.gain || !found.gain->is_firm()) {
      give_up_all("fresh runs did not confirm the plan's gain" +
                  (found.gain ? ": " + found.gain->ratio_text() : ""));
    } else if (job_steps_ && found.gain->cost_s > kLeastCostS &&
               found.gain->steps_to_pay_off() > *job_steps_) {
      const std::string reason = fmt::format(
          "its compiling pays off only after {} steps, and the job has {}; give --job-steps if the real one "
          "is longer",
          found.gain->steps_to_pay_off(), *job_steps_);
      if (give_up(reason, [](Switch which) { return traits_of(which).cost != SwitchCost::kStart; })) {
        if (Entry* quick = rounds_.best_quick_winner())
          try_adding({quick, kept_, rounds_.with(kept_, *quick)}, {});
        return confirm();
      }
      give_up_all(reason);
    }
    return found;
  }

  // Switches interact, so what one won when it was added may be more or less than it wins in the end.
  void try_without(Entry& entry, const Uses& uses) {
    if (log_.timed(uses).record.steps_ns.empty()) return;
    const Gain gain = gain_of(log_.timed(kept_), log_.timed(uses));
    entry.outcome.gain_ns = gain.ns;
    entry.outcome.reason = gain.text + " without it";
    // Too few steps to tell are no reason to give up what was firm before.
    if (!gain.is_firm && !gain.needs_repeat && !uses.empty() && !keep(uses))
      settle(entry, Outcome::kRejected, "it wins nothing beside the others, " + entry.outcome.reason);
  }

  const SearchOptions& options_;
  TrialLog log_;
  ValueCheck values_;
  std::optional<std::int64_t> job_steps_;
  std::vector<Entry> entries_;
  Uses kept_;
  std::string checked_;
  Rounds rounds_;
};

}  // namespace

Tuning search_switches(const TrialResult& first, const std::vector<SwitchCandidate>& candidates,
                       const TrialsRunner& run, const SearchOptions& options) {
  return Search(first, candidates, run, options).run();
}

}  // namespace fusescope
