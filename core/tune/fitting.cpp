#include "core/tune/fitting.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/findings/memory.h"
#include "core/launch/rehearsal.h"
#include "core/model/error.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/stats/quantile.h"
#include "core/tune/gain.h"

namespace fusescope {
namespace {

constexpr int kMostLayerCounts = 4;  // To try
// What compiling saves is known only roughly, so it is tried alone even if it seems to fall a little short.
constexpr double kHopeForCompiling = 1.15;
constexpr std::array kBatchDivisors{4, 32};

std::string memory_text(std::int64_t bytes) { return bytes_text(static_cast<double>(bytes)); }

Uses uses_of(const Remedies& remedies, std::int64_t all_layers) {
  Uses uses;
  if (remedies.compiles) uses[Switch::kCompile] = "on";
  if (remedies.chunks_loss) uses[Switch::kChunkedLoss] = "on";
  if (remedies.recomputed_layers > 0)
    uses[Switch::kRecompute] =
        remedies.recomputed_layers == all_layers ? "all" : std::to_string(remedies.recomputed_layers);
  return uses;
}

std::string uses_text(const Uses& uses) {
  std::vector<std::string> names;
  for (const auto& [which, use] : uses) names.push_back(use_text(which, use));
  return joined(names, ", ");
}

struct Fit {
  Uses uses;
  TrialResult trial;
};

class Fitter {
 public:
  Fitter(const TrialResult& plain, const MemoryProfile& step, std::int64_t limit_bytes,
         const TrialRunner& run, const SearchOptions& options)
      : plain_(plain),
        step_(step),
        model_(step),
        limit_bytes_(limit_bytes),
        run_(run),
        options_(options),
        seeds_(plain.seeds),
        records_{plain.record} {
    records_.front().number = 1;
  }

  Fitting find() {
    const bool is_eager = !step_.skips_compiling && !is_compiled(plain_.traced);
    std::optional<Fit> eager = first_that_fits(false);
    std::optional<Fit> compiled = is_eager && has_time() ? first_that_fits(true) : std::nullopt;
    if (!eager && !compiled) fail();
    Fitting fitting;
    // Compiling a smaller batch would take long, so a compiled form is checked against the eager one.
    const Fit& first = eager ? *eager : *compiled;
    const std::optional<CheckedValues> checked =
        plain_.ok() ? check(first, {{}, plain_})
                    : check_on_smaller_batch(first.uses, first.trial.traced, runner_with({}));
    if (checked && checked->verdict != CheckedValues::Verdict::kRight)
      throw MeasureError(fmt::format("The script fits under {}, but that is not kept: {}.",
                                     uses_text(first.uses), checked->text));
    fitting.is_checked = checked.has_value();
    fitting.values = checked ? checked->text
                             : "The script does not run as it is, nor with a smaller batch, so values were "
                               "not checked against its own.";
    const auto step_ns = [](const Fit& fit) { return median(fit.trial.record.steps_ns); };
    bool takes_compiled = !eager;
    if (eager && compiled && gain_of(compiled->trial, eager->trial).is_firm) {
      const CheckedValues own = check(*compiled, *eager);
      takes_compiled = own.verdict == CheckedValues::Verdict::kRight;
      if (takes_compiled)
        fitting.values +=
            " Compiled, the whole batch gives the same values as eagerly, within the tolerances.";
      else
        fitting.outcomes.push_back({std::string(name_of(Switch::kCompile)), Outcome::kRejected, own.text});
    } else if (eager && compiled) {
      fitting.outcomes.push_back(
          {std::string(name_of(Switch::kCompile)), Outcome::kRejected,
           "it fits too, but is not firmly faster, " + gain_of(compiled->trial, eager->trial).text});
    }
    Fit& best = takes_compiled ? *compiled : *eager;
    for (const auto& [which, use] : best.uses) {
      fitting.outcomes.push_back(
          {use_text(which, use), Outcome::kKept, "it is part of the fastest form that fits"});
      fitting.outcomes.back().code = best.trial.code.at(which);
    }
    fitting.text = fmt::format(
        "The script's step needs {}{}, and the limit is {}. With {} it fits, in {} of tensors, and takes {}.",
        step_.basis == MemoryBasis::kRehearsed ? "about " : "", memory_text(model_.peak_bytes({})),
        memory_text(limit_bytes_), uses_text(best.uses),
        memory_text(tensor_peak_bytes(best.trial.traced).value_or(0)), ns_text(*step_ns(best)));
    fitting.uses = best.uses;
    fitting.trial = std::move(best.trial);
    fitting.trials = std::move(records_);
    return fitting;
  }

 private:
  [[nodiscard]] bool has_time() const {
    double spent_s = 0;
    for (const ScriptTrial& record : records_) spent_s += record.wall_s;
    return !was_stopped_ && spent_s < options_.budget_s.value_or(INFINITY);
  }

  [[noreturn]] void fail() const {
    if (was_stopped_)
      throw MeasureError("Stopped before a plan was found that fits, so nothing was written.");
    const std::string leanest =
        fmt::format(" With a loss in chunks and all layers recomputed, it would need about {}.",
                    memory_text(model_.peak_bytes({false, true, std::ssize(model_.layers())})));
    throw MeasureError(
        fmt::format("No plan makes the script fit into {}. Its step needs about {}: {}.{} Use a smaller "
                    "batch, and accumulate its gradients.",
                    memory_text(limit_bytes_), memory_text(model_.peak_bytes({})),
                    peak_contents_text(step_, 3), last_refusal_.empty() ? leanest : last_refusal_));
  }

  TrialRunner runner_with(const Uses& base) {
    return [this, base](TrialRequest request) {
      if (request.uses.empty()) request.uses = base;
      request.seeds = seeds_;
      options_.on_notice(fmt::format("Start {}: to {}, {}{}.", records_.size() + 1,
                                     request.values_only ? "check values" : "make it fit",
                                     request.uses.empty() ? "the script as it is" : uses_text(request.uses),
                                     request.batch_divisor > 1 ? ", with a smaller batch" : ""));
      TrialResult result = run_(request);
      result.record.number = std::ssize(records_) + 1;
      result.record.role = request.values_only ? TrialRole::kValueCheck : TrialRole::kCandidate;
      records_.push_back(result.record);
      was_stopped_ |= result.end == TrialEnd::kStopped;
      if (seeds_.empty()) seeds_ = result.seeds;
      return result;
    };
  }

  CheckedValues check(const Fit& fit, const Fit& reference) {
    return ValueCheck(reference.trial, runner_with(reference.uses)).check(fit.uses, fit.trial);
  }

  // With a loss in chunks and without, the cheaper first.
  std::optional<Fit> first_that_fits(bool compiles) {
    const std::int64_t all = std::ssize(model_.layers());
    std::vector<std::pair<double, Remedies>> forms;
    for (const bool chunks_loss : {false, true}) {
      Remedies form{compiles, chunks_loss};
      if (chunks_loss && (has_no_chunks_ || model_.peak_bytes(form) >= model_.peak_bytes({compiles})))
        continue;
      const bool may_do_alone = compiles && !chunks_loss &&
                                static_cast<double>(model_.peak_bytes(form)) <
                                    kHopeForCompiling * static_cast<double>(limit_bytes_);
      const std::optional<std::int64_t> layers = may_do_alone ? 0 : model_.layers_to_fit(form, limit_bytes_);
      form.recomputed_layers = layers.value_or(all);
      if (!layers && model_.peak_bytes(form) > limit_bytes_ + limit_bytes_ / 10) continue;
      // The script as it is has been seen not to fit.
      if (uses_of(form, all).empty() && all > 0) form.recomputed_layers = 1;
      const double cost = model_.cost_share({false, chunks_loss, form.recomputed_layers})
                              .value_or(static_cast<double>(form.recomputed_layers));
      if (!uses_of(form, all).empty()) forms.emplace_back(layers ? cost : INFINITY, form);
    }
    std::ranges::stable_sort(forms, {}, [](const auto& own) { return own.first; });
    for (const auto& [cost, form] : forms) {
      if (std::optional<Fit> fit = was_stopped_ ? std::nullopt : with_fewest_layers(form)) return fit;
    }
    return std::nullopt;
  }

  // The first trial that runs tells how far the prediction is off, and a second how much a layer saves.
  [[nodiscard]] std::int64_t likely_layers(const Remedies& last,
                                           const std::map<std::int64_t, std::int64_t>& peaks_bytes) const {
    const std::int64_t all = std::ssize(model_.layers());
    const std::int64_t error_bytes = peaks_bytes.at(last.recomputed_layers) - model_.peak_bytes(last);
    const auto& [fewest, highest_bytes] = *peaks_bytes.begin();
    const auto& [most, lowest_bytes] = *peaks_bytes.rbegin();
    if (highest_bytes <= lowest_bytes)
      return model_.layers_to_fit(last, limit_bytes_ - error_bytes).value_or(all);
    std::int64_t layers = 0;
    while (layers < all &&
           !fits(highest_bytes - (highest_bytes - lowest_bytes) * (layers - fewest) / (most - fewest),
                 limit_bytes_))
      ++layers;
    return layers;
  }

  std::optional<Fit> with_fewest_layers(Remedies form) {
    const std::int64_t all = std::ssize(model_.layers());
    std::optional<Fit> best;
    std::map<std::int64_t, std::int64_t> peaks_bytes;  // By the number of layers
    std::int64_t least = form.compiles || form.chunks_loss ? 0 : 1;
    std::int64_t most = all;
    for (int left = kMostLayerCounts; left > 0 && least <= most && !was_stopped_ && (!best || has_time());
         --left) {
      Fit fit{uses_of(form, all), runner_with({})({.uses = uses_of(form, all), .is_traced = true})};
      const std::optional<std::int64_t> peak_bytes =
          fit.trial.ok() ? tensor_peak_bytes(fit.trial.traced) : std::nullopt;
      if (!ran_out_of_memory(fit.trial.traced) && !is_usable(fit, peak_bytes)) break;
      if (!fit.trial.ok())
        last_refusal_ = fmt::format(" Under {}, {}.", uses_text(fit.uses), fit.trial.record.status.text());
      if (peak_bytes) peaks_bytes[form.recomputed_layers] = *peak_bytes;
      const bool does_fit = peak_bytes && *peak_bytes <= limit_bytes_;
      does_fit ? most = form.recomputed_layers - 1 : least = form.recomputed_layers + 1;
      if (peak_bytes && !does_fit)
        last_refusal_ = fmt::format(" Under {}, it took {}.", uses_text(fit.uses), memory_text(*peak_bytes));
      if (does_fit) best = std::move(fit);
      const std::int64_t guess = peak_bytes           ? likely_layers(form, peaks_bytes)
                                 : left == 2 && !best ? all
                                                      : least + (most - least) / 4;
      if (best && guess > most) break;
      form.recomputed_layers = std::clamp(guess, least, std::max(least, most));
    }
    return best;
  }

  bool is_usable(const Fit& fit, std::optional<std::int64_t> peak_bytes) {
    std::string reason = !fit.trial.ok()                                    ? fit.trial.record.status.text()
                         : !peak_bytes || fit.trial.record.steps_ns.empty() ? "it made too few steps"
                                                                            : "";
    for (const auto& [which, use] : reason.empty() ? fit.uses : Uses{}) {
      if (!fit.trial.code.contains(which))
        reason = fmt::format("`{}` found nothing to change", name_of(which));
      if (fit.trial.asides.contains(which))
        reason = fmt::format("`{}` stepped aside, since {}", name_of(which), fit.trial.asides.at(which));
      has_no_chunks_ |= which == Switch::kChunkedLoss && !fit.trial.code.contains(which);
    }
    if (!reason.empty()) last_refusal_ = fmt::format(" Under {}, {}.", uses_text(fit.uses), reason);
    if (!reason.empty()) options_.on_notice(last_refusal_.substr(1));
    return reason.empty();
  }

  const TrialResult& plain_;
  const MemoryProfile& step_;
  PeakModel model_;
  std::int64_t limit_bytes_;
  const TrialRunner& run_;
  const SearchOptions& options_;
  std::vector<std::string> seeds_;
  std::vector<ScriptTrial> records_;
  std::string last_refusal_;
  bool has_no_chunks_ = false;
  bool was_stopped_ = false;
};

}  // namespace

std::optional<std::int64_t> tensor_peak_bytes(const Run& traced) {
  const std::vector<ProcessMemory> processes = memories_of(traced);
  return processes.empty() ? std::nullopt : std::optional(peak_of(processes.front().fullest()).bytes);
}

Fitting fit_script(const TrialResult& plain, std::optional<std::int64_t> fit_bytes, const TrialRunner& run,
                   const SearchOptions& options) {
  const ProcessMemory memory = memories_of(plain.traced).front();
  const std::optional<std::int64_t> own_limit = memory.limit_bytes();
  const std::int64_t limit_bytes = std::min(fit_bytes.value_or(INT64_MAX), own_limit.value_or(INT64_MAX));
  if (memory.step == nullptr || memory.leak() || limit_bytes == INT64_MAX) {
    std::vector<std::string> sentences;
    for (const Finding& finding : memory_findings(plain.traced)) sentences.push_back(finding.text);
    for (const Problem& problem : plain.traced.problems) sentences.push_back(problem.message);
    throw MeasureError("No switch can make this script fit. " + joined(sentences, " "));
  }
  return Fitter(plain, *memory.step, limit_bytes, run, options).find();
}

std::optional<CheckedValues> check_on_smaller_batch(const Uses& uses, const Run& traced,
                                                    const TrialRunner& run) {
  std::vector<std::string> seeds;
  int divisor = kBatchDivisors.front();
  const TrialRunner run_cut = [&](TrialRequest request) {
    request.values_only = true;
    request.batch_divisor = divisor;
    if (request.seeds.empty()) request.seeds = seeds;
    return run(request);
  };
  TrialResult plain = run_cut({});
  if (plain.end == TrialEnd::kFailed) {
    divisor = kBatchDivisors.back();
    plain = run_cut({});
  }
  if (!plain.ok()) return std::nullopt;
  seeds = plain.seeds;
  plain.traced.real_steps = traced.real_steps;  // They tell how narrow its numbers are.
  const TrialResult planned = run_cut({uses});
  if (!planned.ok())
    return CheckedValues{CheckedValues::Verdict::kUnchecked,
                         "with a smaller batch " + planned.record.status.text()};
  CheckedValues checked = ValueCheck(plain, run_cut).check(uses, planned);
  if (checked.verdict == CheckedValues::Verdict::kRight)
    checked.text += " Both had only a part of the batch, with which the script runs as it is.";
  return checked;
}

}  // namespace fusescope
