#include "core/tune/rounds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/stats/quantile.h"

namespace fusescope {
namespace {

// Once the step has shrunk to this share, something else may limit it, so a switch gets another chance.
constexpr double kShareForRetry = 0.9;
constexpr std::array kCostWeights{1.0, 3.0, 30.0};

double cost_weight_of(const SwitchCandidate& candidate) {
  return kCostWeights.at(static_cast<std::size_t>(candidate.traits().cost));
}

}  // namespace

double Entry::promise() const {
  return candidate.hope_ns / cost_weight_of(candidate) / (tried_at_ns ? 2 : 1);
}

void Entry::note_win(double gain_ns) {
  candidate.hope_ns = gain_ns * cost_weight_of(candidate);
  has_won = true;
  is_final = false;
}

bool Rounds::has_compiler() const { return was_compiled_ || kept_.contains(Switch::kCompile); }
double Rounds::best_ns() { return *median(log_.timed(kept_).record.steps_ns); }

Entry* Rounds::entry_of(Switch which) {
  const auto found = std::ranges::find(entries_, which, [](const Entry& own) { return own.candidate.which; });
  return found == entries_.end() ? nullptr : &*found;
}

Entry* Rounds::best_quick_winner() {
  Entry* best = nullptr;
  for (Entry& entry : entries_) {
    if (compiles_quickly(entry.candidate.which) && entry.has_won &&
        (best == nullptr || entry.promise() > best->promise()))
      best = &entry;
  }
  return best;
}

// Side by side it need not wait for `compile`. That alone can lose to its guards where the host is the
// limit, and still win with CUDA graphs.
bool Rounds::lacks_compiler(const Entry& entry) {
  const SwitchTraits traits = entry.candidate.traits();
  if (traits.need != SwitchNeed::kCompiledModel || has_compiler()) return false;
  const Entry* compile = entry_of(Switch::kCompile);
  if (compile == nullptr) return true;
  if (compile->outcome.gain_ns && !traits.brings.empty()) return false;
  return compile->is_final || !compile->stacks() || log_.room() == 1 || !traits.seldom_loses;
}

Uses Rounds::with(Uses uses, const Entry& entry) const {
  uses[entry.candidate.which] = entry.candidate.use;
  for (const Switch other : entry.candidate.traits().brings) {
    if (other != Switch::kCompile || !was_compiled_) uses[other] = "on";
  }
  return uses;
}

bool Rounds::is_superseded(const Entry& entry) const {
  return entry.candidate.traits().need == SwitchNeed::kEagerModel && has_compiler();
}

bool Rounds::is_open(const Entry& entry) {
  return !entry.is_final && !entry.is_kept() && !lacks_compiler(entry) && !is_superseded(entry) &&
         (entry.has_won || best_ns() < kShareForRetry * entry.tried_at_ns.value_or(INFINITY));
}

// The most promising that there is room and time for.
std::vector<Entry*> Rounds::next_entries() {
  std::vector<Entry*> open;
  for (Entry& entry : entries_) {
    const bool is_known = log_.has_timed(with(kept_, entry));
    if (is_open(entry) && (is_known || log_.has_time_for(log_.expected_s(entry.candidate.traits().cost))))
      open.push_back(&entry);
  }
  std::ranges::stable_sort(open, std::greater{},
                           [](const Entry* own) { return std::pair(own->has_won, own->promise()); });
  const auto cost_of = [](const Entry* own) { return own->candidate.traits().cost; };
  if (open.empty()) return open;
  // What has been timed already costs nothing to settle, and may change what is tried next.
  for (Entry* entry : open) {
    if (log_.has_timed(with(kept_, *entry)) && entry->tried_at_ns) return {entry};
  }
  // It times kernels as it compiles, so it runs alone.
  if (cost_of(open.front()) == SwitchCost::kLongCompile) return {open.front()};
  std::erase_if(open, [&](const Entry* own) { return cost_of(own) == SwitchCost::kLongCompile; });
  // All wait for the slowest to compile, and the first gain should come early.
  if (std::exchange(is_first_round_, false) && log_.room() > 1 && !was_compiled_ &&
      std::ranges::count(open, SwitchCost::kStart, cost_of) > 0)
    std::erase_if(open, [&](const Entry* own) { return cost_of(own) != SwitchCost::kStart; });
  open.resize(std::min(open.size(), log_.free_room()));
  return open;
}

// A round of compiling is dear. So the likely winners are stacked, each timed against the one below it,
// and the others are tried on top of them all.
std::vector<Attempt> Rounds::next_attempts() {
  std::vector<Entry*> entries = next_entries();
  std::ranges::stable_sort(entries, {}, &Entry::level);
  std::vector<Attempt> attempts;
  Uses top = kept_;
  for (Entry* entry : entries) {
    const SwitchTraits traits = entry->candidate.traits();
    const bool is_for_eager = traits.need == SwitchNeed::kEagerModel && top.contains(Switch::kCompile);
    const Uses base = is_for_eager ? kept_ : top;
    const Uses uses = with(base, *entry);
    const bool is_stacked = base.contains(entry->candidate.which) && !kept_.contains(entry->candidate.which);
    if (is_stacked ||
        (traits.need == SwitchNeed::kCompiledModel && !was_compiled_ && !uses.contains(Switch::kCompile)))
      continue;
    attempts.push_back({entry, base, uses});
    if (entry->stacks() && !is_for_eager && !kept_.contains(entry->candidate.which)) top = uses;
  }
  return attempts;
}

}  // namespace fusescope
