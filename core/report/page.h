#pragma once

#include <set>
#include <string>

#include "core/findings/finding.h"
#include "core/report/results.h"
#include "core/timeline/timeline.h"

namespace fusescope {

// A report has to open at once and to pass through a mail server. Each part therefore gets a number of bytes,
// fills them with its first items, and says what it left out. The parts without a number here share the rest.
namespace room {
inline constexpr std::size_t kPageBytes = 4'800'000;
inline constexpr std::size_t kTimelineBytes = 1'200'000;
inline constexpr std::size_t kArticlesBytes = 1'000'000;
inline constexpr std::size_t kOpsBytes = 400'000;
inline constexpr std::size_t kTableBytes = 80'000;  // Any other of a section's own
inline constexpr std::size_t kInnerTableBytes = 50'000;
inline constexpr std::size_t kListingBytes = 60'000;
inline constexpr std::size_t kSentenceBytes = 1000;
inline constexpr std::size_t kNameBytes = 300;
// No more are worked out, since no more would fit.
inline constexpr std::size_t kMostRegions = 150;
inline constexpr std::size_t kMostRows = 1000;
inline constexpr std::size_t kMostSteps = 4;  // Of separate programs. The ranks of a job count as one.
}  // namespace room

// What the parts of one report share.
struct ReportPage {
  const Run& run;
  RunResults results = results_of(run, {room::kMostRegions, room::kMostRows});
  std::vector<Finding> findings = findings_of(run);
  std::vector<const RealStep*> steps = leading_steps(run);
  Timeline timeline = timeline_of(run);

  std::set<std::string> articles;  // The regions that have a section, and so can be linked to
  std::vector<SpanId> evidence;    // The spans that findings lead to
  std::vector<SpanId> op_work;     // And those that ops lead to
};

}  // namespace fusescope
