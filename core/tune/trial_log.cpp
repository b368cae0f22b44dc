#include "core/tune/trial_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/strings.h"
#include "core/stats/quantile.h"

namespace fusescope {
namespace {

constexpr double kLongCompileFactor = 8;
constexpr double kStartMargin = 1.2;  // A round that the budget cuts is wasted.
constexpr double kLeastPatienceS = 10;
constexpr double kSearchShare = 2.0 / 3;  // Of the budget. The rest confirms the plan.

bool compiles_model(const Uses& uses) {
  return uses.contains(Switch::kCompile) || uses.contains(Switch::kStaticCache);
}

Uses without_idle_switches(Uses uses, const TrialResult& result) {
  std::erase_if(uses, [&](const auto& use) { return result.ok() && !result.code.contains(use.first); });
  return uses;
}

bool is_timed_candidate(const TrialRequest& request, const TrialResult& result) {
  return result.ok() && !request.values_only && request.watch_s == 0;
}

auto key_of(const TrialRequest& check) { return std::tuple(check.uses, check.without_chance, check.nudge); }

std::string purpose_of(const TrialRequest& request) {
  std::vector<std::string> parts;
  for (const auto& [name, use] : request.uses) parts.push_back(use_text(name, use));
  std::string text = parts.empty() ? "the script as it is" : joined(parts, ", ");
  if (request.without_chance) text += ", with equal random numbers";
  if (request.nudge > 0) text += ", with its weights nudged by one rounding";
  if (request.watch_s > 0) return "to confirm the gain, " + text;
  return request.values_only ? "to check values, " + text : text;
}

}  // namespace

TrialLog::TrialLog(const TrialResult& first, const TrialsRunner& run, const SearchOptions& options)
    : run_(run),
      options_(options),
      records_{first.record},
      room_(std::min(first.room_for_starts, kMostSideBySide)),
      spent_s_(options.earlier_s + first.record.wall_s),
      start_s_(first.record.wall_s - first.record.compile_s.value_or(0)),
      compile_s_(first.record.compile_s.value_or(0)),
      first_s_(first.record.wall_s) {
  records_.front().number = 1;
  timed_[{}] = {.record = records_.front(),
                .waits_for_workers = first.waits_for_workers,
                .steps = first.steps,
                .values = first.values};
}

double TrialLog::whole_budget_s() const {
  const double usual_s =
      std::clamp(kDefaultBudgetStarts * first_s_, kLeastDefaultBudgetS, kMostDefaultBudgetS);
  return options_.budget_s.value_or(std::max(usual_s, kFewestBudgetStarts * first_s_));
}

double TrialLog::search_budget_s() const { return kSearchShare * whole_budget_s(); }

bool TrialLog::has_time_for(double seconds) const {
  return !was_stopped_ && spent_s_ + seconds < search_budget_s();
}

bool TrialLog::has_time_to_confirm(double seconds) const {
  return !was_stopped_ && spent_s_ + seconds < whole_budget_s();
}

double TrialLog::expected_s(SwitchCost cost) const {
  const double start_s = kStartMargin * start_s_;
  if (cost == SwitchCost::kStart) return start_s;
  return start_s + (cost == SwitchCost::kCompile ? compile_s_ : kLongCompileFactor * compile_s_);
}

void TrialLog::note(const TrialRequest& request, TrialResult& result) {
  ScriptTrial& record = result.record;
  record.number = std::ssize(records_) + 1;
  record.role = request.values_only ? TrialRole::kValueCheck : TrialRole::kCandidate;
  records_.push_back(record);
  was_stopped_ |= result.end == TrialEnd::kStopped;
  if (is_timed_candidate(request, result) && compile_s_ == 0 && compiles_model(request.uses)) {
    compile_s_ = record.compile_s.value_or(0);
    first_s_ = std::max(first_s_, record.wall_s - result.waited_s);
  }
}

std::vector<TrialResult> TrialLog::start_together(std::vector<TrialRequest> requests) {
  // A gain that has been found is worth the check of its values.
  const double left_s = (requests.front().values_only ? whole_budget_s() : search_budget_s()) - spent_s_;
  const bool is_limited = is_searching_;
  if (was_stopped_ || (is_limited && left_s <= 0)) {
    const Status status = Status::failed(was_stopped_ ? "stopped by Ctrl-C" : "the budget ran out");
    return std::vector(requests.size(),
                       TrialResult{.end = TrialEnd::kOutOfTime, .record = {.status = status}});
  }
  std::int64_t number = options_.earlier_starts + std::ssize(records_);
  const bool sets_budget = !options_.budget_s && compile_s_ == 0 &&
                           std::ranges::any_of(requests, compiles_model, &TrialRequest::uses);
  for (TrialRequest& request : requests) {
    if (is_limited && !sets_budget) request.limit_s = left_s;
    // An evaluation is silent, and only the long runs meet one.
    request.patience_s = is_limited ? kLeastPatienceS + 2 * records_.front().wall_s : whole_budget_s();
    options_.on_notice(fmt::format("Start {}, at {:.0f} of {:.0f} s: {}.", ++number, spent_s_,
                                   whole_budget_s(), purpose_of(request)));
  }
  std::vector<TrialResult> results = run_(requests);
  double took_s = 0;
  std::vector<double> starts_s;
  for (std::size_t index = 0; index < results.size(); ++index) {
    TrialResult& result = results[index];
    note(requests[index], result);
    if (is_timed_candidate(requests[index], result))
      starts_s.push_back(result.record.wall_s - result.waited_s - result.record.compile_s.value_or(0));
    // A candidate that hangs must not cost the others their turn.
    if (result.end != TrialEnd::kHung || options_.budget_s) took_s = std::max(took_s, result.record.wall_s);
  }
  start_s_ = median(starts_s).value_or(start_s_);
  spent_s_ += took_s;
  return results;
}

std::vector<TrialResult> TrialLog::start(const std::vector<TrialRequest>& requests) {
  std::vector<TrialResult> results;
  for (auto first = requests.begin(); first != requests.end();) {
    const auto end = std::ranges::next(first, static_cast<std::ptrdiff_t>(room_), requests.end());
    const bool are_several = end - first > 1;
    for (TrialResult& result : start_together({first, end})) {
      // It may have lacked memory, or a port that another had.
      if (are_several && result.end == TrialEnd::kFailed) {
        options_.on_notice(fmt::format("Start {} is made again alone, since {}.",
                                       options_.earlier_starts + result.record.number,
                                       result.record.status.text()));
        result = start_together({*first}).front();
        if (result.ok()) room_ = (room_ + 1) / 2;
      }
      results.push_back(std::move(result));
      ++first;
    }
  }
  return results;
}

void TrialLog::note_checked(TrialRequest request, const TrialResult& result) {
  checked_[key_of(request)] = result;
  request.uses = without_idle_switches(request.uses, result);
  if (!request.uses.empty()) checked_.try_emplace(key_of(request), result);  // No switch means the reference.
}

void TrialLog::fill_with_checks(std::vector<TrialRequest>& requests) const {
  for (const TrialRequest& check : likely_checks_) {
    const bool is_asked =
        std::ranges::any_of(requests, [&](const auto& own) { return key_of(own) == key_of(check); });
    if (requests.size() < room_ && !is_asked && !checked_.contains(key_of(check))) requests.push_back(check);
  }
}

void TrialLog::time(const std::vector<Uses>& combinations, const std::vector<TrialRequest>& checks) {
  std::vector<TrialRequest> requests;
  for (const Uses& uses : combinations) {
    if (!has_timed(uses) && std::ranges::count(requests, uses, &TrialRequest::uses) == 0)
      requests.push_back({uses});
  }
  if (!requests.empty() && std::exchange(is_first_stale_, false))
    requests.insert(requests.begin(), TrialRequest{});
  if (requests.empty()) return;
  likely_checks_ = checks;
  fill_with_checks(requests);
  std::vector<TrialResult> results = start(requests);
  for (std::size_t index = 0; index < results.size(); ++index) {
    const TrialRequest& request = requests[index];
    if (request.values_only && results[index].ok())
      note_checked(request, results[index]);
    else if (!request.values_only && (!request.uses.empty() || !results[index].record.steps_ns.empty()))
      timed_[request.uses] = std::move(results[index]);
  }
}

const TrialResult& TrialLog::checked(const TrialRequest& request) {
  if (!checked_.contains(key_of(request))) {
    std::vector requests{request};
    fill_with_checks(requests);
    std::vector<TrialResult> results = start(requests);
    for (std::size_t index = 0; index < results.size(); ++index)
      note_checked(requests[index], results[index]);
  }
  return checked_.at(key_of(request));
}

Uses TrialLog::effective(const Uses& uses) {
  const TrialResult& result = timed(uses);
  Uses rest = without_idle_switches(uses, result);
  timed_.try_emplace(rest, result);
  return rest;
}

const TrialResult& TrialLog::timed(const Uses& uses) {
  time({uses});
  return timed_[uses];
}

void TrialLog::time_again(const std::vector<Uses>& combinations) {
  std::vector<TrialRequest> requests;
  requests.reserve(combinations.size());
  for (const Uses& uses : combinations) requests.push_back({uses});
  const std::vector<TrialResult> results = start(requests);
  for (std::size_t index = 0; index < results.size(); ++index)
    std::ranges::copy(results[index].record.steps_ns,
                      std::back_inserter(timed_.at(combinations[index]).record.steps_ns));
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
