#include <fmt/core.h>

#include "core/findings/rules.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

struct PauseRule {
  FindingKind kind;
  Activity activity;
  Occasion occasion;
  const char* subject;
  const char* advice;
};

// A pause that is in every step is found in the typical one, except the collector's, which no line shows.
constexpr std::array kPauseRules{
    PauseRule{FindingKind::kCheckpoint, Activity::kSave, Occasion::kExtra, "Saving",
              "Save less often, or in the background, as torch.distributed.checkpoint.async_save does."},
    PauseRule{FindingKind::kRecompile, Activity::kCompile, Occasion::kExtra, "Compiling after warm-up",
              "`fusescope show RUN compiles` says why. If sizes vary, pad them to a few fixed ones."},
    PauseRule{FindingKind::kHostCode, Activity::kOther, Occasion::kProfiler,
              "The script's own torch.profiler", "Take it out, or give it a schedule with repeat=1."},
    PauseRule{FindingKind::kHostCode, Activity::kOther, Occasion::kExtra, "Code that runs only in some steps",
              "Run it less often, make it cheaper, or move it to another thread or process."}};

void add_pause(Ledger& ledger, FindingKind kind, const JobCost& cost, const std::string& subject,
               const char* advice, std::optional<Switch> remedy = {}) {
  if (!ledger.is_notable(cost.ns) || cost.count < 1) return;
  const double steps = ledger.job()->steps;
  ledger.add_of_job(
      {kind,
       cost.ns,
       cost.source,
       {},
       fmt::format("{}{} takes {}: {} each time, {} in {:.0f} steps.", subject, where_text(cost.source),
                   ledger.per_step(cost.ns), ns_text(cost.ns * steps / cost.count),
                   cost.count < 1.5 ? "once" : fmt::format("{:.0f} times", cost.count), steps),
       advice,
       remedy});
}

void add_collector(Ledger& ledger) {
  const JobCost cost = ledger.job()->cost_of(Activity::kGc);
  if (!ledger.is_notable(cost.ns)) return;
  ledger.add_of_job(
      {FindingKind::kGc,
       cost.ns,
       cost.source,
       {},
       fmt::format("Python's garbage collector takes {}.{}", ledger.per_step(cost.ns),
                   cost.source ? " Its longest runs start" + where_text(cost.source) + "." : ""),
       "Call gc.disable() before the loop, and gc.collect() every few hundred steps. If the script keeps "
       "many objects from its set-up, call gc.freeze() after that."});
}

// Workers that last would also begin an epoch's first batch only when the epoch begins.
JobCost cost_of_starting_workers(const Ledger& ledger) {
  JobCost cost = ledger.job()->cost_of(Activity::kLoad, {Occasion::kRestart});
  const std::vector<const Clue*> loaders = ledger.clues(ClueKind::kLoader);
  if (loaders.size() == 1) cost.ns -= loaders.front()->time_ns.value_or(0) * cost.count / ledger.job()->steps;
  return cost;
}

// Workers that do not keep up finish their batches together, so a typical step may not wait at all.
void add_loading(Ledger& ledger) {
  const JobCost bursts = ledger.job()->cost_of(Activity::kLoad, {Occasion::kExtra});
  if (!ledger.is_notable(bursts.ns)) return;
  const double ns = bursts.ns + ledger.job()->cost_of(Activity::kLoad, {Occasion::kUsual}).ns;
  const Delay usual = ledger.delay(Cause::kInput);
  const bool has_no_workers = usual.what == kLoadedByMainProcess;
  const std::optional<SourceLine> source = usual.source ? usual.source : bursts.source;
  std::string advice =
      has_no_workers ? "Set num_workers." : "Raise num_workers if cores are free, or make each item cheaper.";
  if (ledger.is_notable(cost_of_starting_workers(ledger).ns))
    advice += " More workers need persistent_workers=True, since each epoch starts them anew.";
  ledger.add_or_replace({FindingKind::kInput,
                         ns,
                         source,
                         {},
                         fmt::format("{} for the DataLoader{}, in some steps much longer than in others.",
                                     ledger.waits(ns), where_text(source)),
                         advice,
                         Switch::kLoaderWorkers});
}

}  // namespace

void find_pauses(Ledger& ledger) {
  if (!ledger.job()) return;
  const JobFigures& job = *ledger.job();
  add_loading(ledger);
  add_collector(ledger);
  if (job.leading != Activity::kEvaluate) {
    add_pause(ledger, FindingKind::kEvaluation, job.cost_of(Activity::kEvaluate), "Evaluating",
              "Evaluate less often, on fewer batches, or with larger ones.");
  }
  add_pause(
      ledger, FindingKind::kInput, cost_of_starting_workers(ledger), "Starting a DataLoader's workers anew",
      "Give the DataLoader persistent_workers=True. The workers then keep their first copy of the dataset.",
      Switch::kPersistentWorkers);
  for (const PauseRule& rule : kPauseRules)
    add_pause(ledger, rule.kind, job.cost_of(rule.activity, {rule.occasion}), rule.subject, rule.advice);
}

}  // namespace fusescope
