#include "core/views/job_summary.h"

#include <fmt/core.h>

#include "core/findings/ledger.h"
#include "core/model/quantity_text.h"
#include "core/model/strings.h"

namespace fusescope {
namespace {

std::string split_sentence(const JobFigures& job) {
  constexpr double kLeastPercent = 0.5;
  std::vector<std::string> shares;
  for (const Activity activity : all_values<Activity>()) {
    const double percent = 100 * job.cost_of(activity).ns / job.mean_step_ns;
    if (percent >= kLeastPercent) shares.push_back(fmt::format("{} {:.0f}%", name_of(activity), percent));
  }
  return fmt::format("The time of steps {} to {} goes to: {}. Warming up took {} before them.",
                     job.first_step(), job.last_step(), joined(shares, ", "), ns_text(job.warm_up_ns));
}

std::string rate_sentence(const JobFigures& job) {
  std::vector<std::string> rates;
  if (job.samples_per_s) rates.push_back(rounded_text(*job.samples_per_s) + " samples");
  if (job.tokens_per_s) rates.push_back(rounded_text(*job.tokens_per_s) + " tokens");
  if (rates.empty()) return "";
  return fmt::format(
      "This process {} {} per second.{}", job.leading == Activity::kDecode ? "decodes" : "gets through",
      joined(rates, " and "),
      job.first_token_ns ? " The first token takes " + ns_text(*job.first_token_ns) + "." : "");
}

std::string window_sentence(const JobFigures& job) {
  constexpr double kFewTimes = 3;
  std::vector<std::string> unseen;
  std::string text;
  for (const auto& [activity, noun] :
       {std::pair{Activity::kEvaluate, "evaluation"}, {Activity::kSave, "checkpoint"}}) {
    const double count = job.cost_of(activity).count;
    if (job.leading != Activity::kTrain || count >= kFewTimes) continue;
    if (count < 1) unseen.emplace_back(noun);
    if (count >= 1)
      text +=
          fmt::format("The window held only {}, so that share is rough. ", counted(std::lround(count), noun));
  }
  if (!unseen.empty())
    text += fmt::format("The window held no {}. Any later one adds to the mean. ", joined(unseen, " or "));
  if (job.still_speeds_up) text += "The steps were still getting faster. ";
  return text.empty() ? "" : text + "--for SECONDS watches for longer.";
}

}  // namespace

SummaryLines job_summary(const Run& run, const JobFigures& job) {
  SummaryLines lines{{"job", split_sentence(job)},
                     {"throughput", rate_sentence(job)},
                     {"window", run.fact("run", kWindowFact) ? window_sentence(job) : ""}};
  std::erase_if(lines, [](const SummaryLine& line) { return line.text.empty(); });
  return lines;
}

std::string cause_text(const JobPart& part) {
  return (part.occasion == Occasion::kRestart ? "starting workers" : std::string(name_of(part.activity))) +
         where_text(part.source);
}

}  // namespace fusescope
