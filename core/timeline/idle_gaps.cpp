#include "core/timeline/idle_gaps.h"

#include <algorithm>

namespace fusescope {
namespace {

// A launch that starts later than this after its call has waited for more than the host.
constexpr std::int64_t kLongestLaunchNs = 100'000;

class GapCutter {
 public:
  GapCutter(const Join& join, const std::vector<HostPiece>& pieces) : join_(join), pieces_(pieces) {}

  void add(std::int64_t from_ns, std::int64_t to_ns, const Work* before, const Work* after) {
    std::int64_t host_to_ns = to_ns;
    if (after != nullptr && after->launch != nullptr) {
      const std::int64_t queued_ns =
          after->call == kNoScope ? after->issued_ns : join_.index().scope(after->call).end_ns;
      if (queued_ns <= from_ns || to_ns - queued_ns > kLongestLaunchNs)
        host_to_ns = std::max(from_ns, queued_ns);
      // The device is then busy with work from before the trace.
      if (before == nullptr && host_to_ns < to_ns) return;
    }
    add_host_parts({from_ns, host_to_ns, {}, before, after});
    if (host_to_ns < to_ns) gaps_.push_back({host_to_ns, to_ns, {.cause = Cause::kQueue}, before, after});
  }

  std::vector<IdleGap> take() { return std::move(gaps_); }

 private:
  void add_host_parts(const IdleGap& whole) {
    if (whole.to_ns <= whole.from_ns) return;
    const std::size_t first = gaps_.size();
    const HostPiece* wait = nullptr;
    for (auto piece = std::ranges::upper_bound(pieces_, whole.from_ns, {}, &HostPiece::to_ns);
         piece != pieces_.end() && piece->from_ns < whole.to_ns; ++piece) {
      if (piece->may_wait) wait = &*piece;
      // After a wait the queue is empty, so it is the wait's fault that launching takes the device's time.
      const HostPiece& host = piece->cause == Cause::kLaunch && wait != nullptr ? *wait : *piece;
      const std::int64_t from_ns = std::max(whole.from_ns, piece->from_ns);
      if (gaps_.size() == first || gaps_.back().host.cause != host.cause || gaps_.back().to_ns != from_ns)
        gaps_.push_back({from_ns, 0, host, whole.before, whole.after});
      gaps_.back().to_ns = std::min(whole.to_ns, piece->to_ns);
      if (host.ns() > gaps_.back().host.ns()) gaps_.back().host = host;
    }
  }

  const Join& join_;
  const std::vector<HostPiece>& pieces_;
  std::vector<IdleGap> gaps_;
};

}  // namespace

std::vector<IdleGap> idle_gaps(const Join& join, std::vector<const Work*> work,
                               const std::vector<HostPiece>& pieces) {
  if (work.empty() || pieces.empty()) return {};
  std::ranges::stable_sort(work, {}, &Work::start_ns);
  GapCutter cutter(join, pieces);
  const Work* last = nullptr;
  for (const Work* next : work) {
    const std::int64_t busy_until_ns = last == nullptr ? pieces.front().from_ns : last->end_ns;
    if (next->start_ns > busy_until_ns) cutter.add(busy_until_ns, next->start_ns, last, next);
    if (last == nullptr || next->end_ns > last->end_ns) last = next;
  }
  cutter.add(last->end_ns, pieces.back().to_ns, last, nullptr);
  return cutter.take();
}

}  // namespace fusescope
