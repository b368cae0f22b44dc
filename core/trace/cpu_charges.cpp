#include <algorithm>
#include <numeric>

#include "core/trace/charges.h"

// On the CPU nothing overlaps with the host, so whatever takes its time costs just that.
namespace fusescope {
namespace {

// Of each piece: the time in which no op works.
std::vector<double> free_ns(std::vector<Work> work, const std::vector<HostPiece>& pieces) {
  std::ranges::sort(work, {}, &Work::start_ns);
  std::vector<double> lengths_ns;
  auto next = work.begin();
  std::int64_t covered_ns = std::numeric_limits<std::int64_t>::min();
  for (const HostPiece& piece : pieces) {
    std::int64_t length_ns = 0;
    for (; next != work.end() && next->start_ns < piece.to_ns; ++next) {
      length_ns += std::max<std::int64_t>(0, next->start_ns - std::max(covered_ns, piece.from_ns));
      covered_ns = std::max(covered_ns, next->end_ns);
    }
    lengths_ns.push_back(static_cast<double>(
        length_ns + std::max<std::int64_t>(0, piece.to_ns - std::max(covered_ns, piece.from_ns))));
  }
  return lengths_ns;
}

}  // namespace

Charges cpu_charges(const PhaseTimeline& phases, const std::vector<Work>& work,
                    const std::vector<HostPiece>& pieces, const Pace& pace) {
  Charges charges;
  const std::vector<double> idle_ns = free_ns(work, pieces);
  const std::vector<double> whole_ns = untraced_ns(pieces, pace);
  PhaseTimes fixed_ns{};
  PhaseTimes loose_ns{};
  PhaseTimes working_ns{};  // Outside the loader, whose ops are part of its cost
  for (std::size_t place = 0; place < pieces.size(); ++place) {
    const HostPiece& piece = pieces[place];
    const bool is_fixed = piece.cause == Cause::kInput || piece.cause == Cause::kCompile;
    const bool is_launching = piece.cause == Cause::kLaunch || piece.cause == Cause::kGraphBreak;
    time_of(charges.device_ns, piece.phase) += piece.ns() - idle_ns[place];
    if (!is_fixed) time_of(working_ns, piece.phase) += piece.ns() - idle_ns[place];
    charges.cost_ns.push_back(is_fixed ? whole_ns[place]
                                       : idle_ns[place] * (is_launching ? pace.launch_share : 1));
    time_of(is_fixed ? fixed_ns : loose_ns, piece.phase) += charges.cost_ns.back();
  }
  PhaseTimes phase_ns{};
  for (const PhaseTimeline::Part& part : phases.parts())
    time_of(phase_ns, part.phase) += static_cast<double>(part.to_ns - part.from_ns);
  if (pace.untraced) phase_ns = pace.untraced->host_phase_ns;
  PhaseTimes fixed_factors{};
  PhaseTimes loose_factors{};
  for (std::size_t phase = 0; phase < phase_ns.size(); ++phase) {
    charges.device_ns[phase] = std::min(charges.device_ns[phase], phase_ns[phase]);
    charges.idle_ns[phase] = phase_ns[phase] - charges.device_ns[phase];
    const double room_ns = std::max(0.0, phase_ns[phase] - fixed_ns[phase] - working_ns[phase]);
    fixed_factors[phase] = fixed_ns[phase] > phase_ns[phase] ? phase_ns[phase] / fixed_ns[phase] : 1;
    loose_factors[phase] = loose_ns[phase] > room_ns ? room_ns / loose_ns[phase] : 1;
    charges.unprofiled_ns +=
        pace.untraced ? phase_ns[phase] : working_ns[phase] + fixed_ns[phase] + loose_ns[phase];
  }
  for (std::size_t place = 0; place < pieces.size(); ++place) {
    const HostPiece& piece = pieces[place];
    const bool is_fixed = piece.cause == Cause::kInput || piece.cause == Cause::kCompile;
    charges.cost_ns[place] *= time_of(is_fixed ? fixed_factors : loose_factors, piece.phase);
    if (piece.cause == Cause::kLaunch) time_of(charges.launching_ns, piece.phase) += charges.cost_ns[place];
  }
  charges.host_ns = charges.unprofiled_ns;
  return charges;
}

}  // namespace fusescope
