#include "core/tune/trial_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/strings.h"

namespace fusescope {
namespace {

constexpr double kLongCompileFactor = 8;
constexpr double kLeastPatienceS = 10;

std::string purpose_of(const TrialRequest& request) {
  std::vector<std::string> parts;
  for (const auto& [name, use] : request.uses) parts.push_back(use_text(name, use));
  std::string text = parts.empty() ? "the script as it is" : joined(parts, ", ");
  if (request.without_chance) text += ", with equal random numbers";
  if (request.nudge > 0) text += ", with its weights nudged by one rounding";
  return request.values_only ? "to check values, " + text : text;
}

}  // namespace

TrialLog::TrialLog(const TrialResult& first, const TrialRunner& run, const SearchOptions& options)
    : run_(run),
      options_(options),
      records_{first.record},
      spent_s_(first.record.wall_s),
      start_s_(first.record.wall_s - first.record.compile_s.value_or(0)),
      compile_s_(first.record.compile_s.value_or(0)),
      first_s_(first.record.wall_s) {
  records_.front().number = 1;
  timed_[{}] = {.record = records_.front(), .values = first.values};
}

double TrialLog::budget_s() const {
  return options_.budget_s.value_or(std::max(kLeastDefaultBudgetS, kDefaultBudgetStarts * first_s_));
}

bool TrialLog::has_time_for(double seconds) const { return !was_stopped_ && spent_s_ + seconds < budget_s(); }

double TrialLog::expected_s(SwitchCost cost) const {
  if (cost == SwitchCost::kStart) return start_s_;
  return start_s_ + (cost == SwitchCost::kCompile ? compile_s_ : kLongCompileFactor * compile_s_);
}

TrialResult TrialLog::start(TrialRequest request) {
  const bool sets_budget = compile_s_ == 0 && request.uses.contains(Switch::kCompile);
  if (options_.budget_s || !sets_budget) request.limit_s = budget_s() - spent_s_;
  if (was_stopped_ || request.limit_s.value_or(1) <= 0)
    return {.end = TrialEnd::kOutOfTime,
            .record = {.status = Status::failed(was_stopped_ ? "stopped by Ctrl-C" : "the budget ran out")}};
  request.patience_s = kLeastPatienceS + 2 * records_.front().wall_s;
  const auto number = std::ssize(records_) + 1;
  options_.on_notice(
      fmt::format("Start {}, at {:.0f} of {:.0f} s: {}.", number, spent_s_, budget_s(), purpose_of(request)));

  TrialResult result = run_(request);
  ScriptTrial& record = result.record;
  record.number = number;
  record.role = request.values_only ? TrialRole::kValueCheck : TrialRole::kCandidate;
  records_.push_back(record);
  was_stopped_ |= result.end == TrialEnd::kStopped;
  // A candidate that hangs must not cost the others their turn.
  if (result.end != TrialEnd::kHung || options_.budget_s) spent_s_ += record.wall_s;
  if (result.ok() && !request.values_only)
    start_s_ = std::min(start_s_, record.wall_s - record.compile_s.value_or(0));
  if (result.ok() && sets_budget) {
    compile_s_ = record.compile_s.value_or(0);
    first_s_ = std::max(first_s_, record.wall_s);
  }
  return result;
}

const TrialResult& TrialLog::timed(const Uses& uses) {
  if (!has_timed(uses)) timed_[uses] = start({uses});
  return timed_[uses];
}

void TrialLog::time_again(const Uses& uses) {
  std::ranges::copy(start({uses}).record.steps_ns, std::back_inserter(timed_.at(uses).record.steps_ns));
}

std::vector<ScriptTrial> TrialLog::records(const Uses& kept) const {
  std::vector<ScriptTrial> records = records_;
  // These two hold the steps of their repeats too, as the verdicts did.
  for (const auto& [uses, role] : {std::pair{kept, TrialRole::kAfter}, {Uses{}, TrialRole::kBefore}}) {
    const ScriptTrial& pooled = timed_.at(uses).record;
    (records.at(pooled.number - 1) = pooled).role = role;
  }
  return records;
}

}  // namespace fusescope
