#include "core/regions/record/capture.h"

#include <algorithm>

#include "core/launch/tracing.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostFaultingRegions = 3;  // Each costs a start of the script.

}  // namespace

Capture::Capture(const RecordOptions& options, const Workspace& workspace, const RecordObserver& observer,
                 CaptureSetbacks& setbacks)
    : WatchedScript(options, workspace,
                    {{{"task", "capture"},
                      {"regions", options.regions},
                      {"faulting", setbacks.faulting},
                      {"has_thunder_failed", setbacks.has_thunder_failed},
                      {"steps", options.steps},
                      {"times_regions", options.whole_step},
                      {"reference", options.reference}}},
                    observer, options.captured),
      setbacks_(setbacks),
      may_start_again_(!options.captured && !options.resume),
      may_do_without_thunder_(may_start_again_ && options.regions == "auto" && !setbacks.has_thunder_failed) {
}

void Capture::start_again(Problem problem) {
  setbacks_.problems.push_back(std::move(problem));
  throw CaptureSetback(setbacks_.problems.back().message);
}

std::span<const Region> Capture::likely_regions() const {
  const std::span<const Region> all = regions_;
  return are_calls_final_ ? all : all.first(first_round_regions_.value_or(all.size()));
}

void Capture::publish_regions() {
  std::vector<CapturedCalls> processes;
  processes.reserve(found_.size());
  for (const auto& [sender, found] : found_) processes.push_back(found.calls);
  const bool has_prompt = weigh_regions(regions_, processes);
  const auto folded = std::ranges::count_if(regions_, [](const Region& own) { return !!own.measured_as; });
  if (has_prompt && !are_calls_final_) {
    take_problem(
        remark(kGenerationProblem,
               "The model seems to generate, so the calls and gaps of regions are those of one prompt plus "
               "one decoded token."));
  }
  if (folded > 0 && !are_calls_final_) {
    take_problem(
        remark("changing sizes",
               "Some regions change their shapes from call to call. The usual size of each stands for all "
               "its calls. `fusescope show RUN sizes` lists the others, and --all-sizes times them.",
               folded));
  }
  are_calls_final_ = true;
  for (Region& region : regions_) {
    std::set<std::int64_t> ranks;
    for (const auto& [sender, found] : found_) {
      if (sender->rank && found.regions.contains(region.id)) ranks.insert(*sender->rank);
    }
    region.ranks.assign(ranks.begin(), ranks.end());
  }
  news().regions = regions_;
}

bool Capture::take_own(const std::string& event, const Json& message, const Sender& sender) {
  if (event == "region") {
    Region region = message.at("region");
    found_[&sender].regions.insert(region.id);
    if (std::ranges::count(regions_, region.id, &Region::id) == 0) regions_.push_back(std::move(region));
  } else if (event == "calls") {
    message.at("calls").get_to(found_[&sender].calls.last_step = {});
  } else if (event == "round") {
    found_[&sender].calls.rounds.push_back(
        {message.at("step"), message.at("regions"), message.value("is_without_gradients", false)});
    first_round_regions_ = first_round_regions_.value_or(regions_.size());
  } else if (event == "faulted") {
    if (!may_start_again_ || setbacks_.faulting.size() == kMostFaultingRegions) return true;
    setbacks_.faulting.push_back(message.at("digest"));
    Problem problem = warning("nvfuser failed", "A kernel of nvFuser faulted within the model (" +
                                                    message.at("cause").get<std::string>() +
                                                    "). The script is started again, with that region run "
                                                    "eagerly. Alone, nvFuser is still timed on it.");
    problem.error = message.at("error").get<std::string>();
    start_again(std::move(problem));
  } else {
    const Json kind = event == "problem" ? message.at("problem").at("kind") : Json();
    has_thunder_failed_ |= kind == "thunder failed" || kind == "nvfuser failed";
    if (event == "wants_device") publish_regions();  // It goes on only to time them.
    return false;
  }
  return true;
}

void Capture::on_end() {
  if (failure() && has_thunder_failed_ && may_do_without_thunder_) {
    setbacks_.has_thunder_failed = true;
    start_again(
        warning("thunder failed",
                "The script failed under Thunder, so it is started again, and its regions are cut by fx."));
  }
  if (failure()) fail_for_script(*failure());
  publish_regions();
}

}  // namespace fusescope
