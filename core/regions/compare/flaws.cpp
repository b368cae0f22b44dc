#include "core/regions/compare/flaws.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/regions/compare/kernel_figures.h"
#include "core/regions/compare/occupancy.h"

namespace fusescope {
namespace {

struct Suspect {
  const Region& region;
  const Device& device;
  const Measurement& measurement;
  const Kernel& kernel;
  std::optional<Occupancy> occupancy;
  std::optional<double> time_us;
  std::string_view sass;
};

// How bad a kernel is in one respect, where more is worse.
struct Reading {
  double badness = 0;
  std::string text;
  bool may_matter = true;
};

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(1, whole));
}

std::optional<Reading> read_doubles(const Suspect& own) {
  const auto is_double = [](const Traffic& entry) { return contains(entry.layout.str(), "float64"); };
  if (!own.kernel.warp || std::ranges::any_of(own.region.traffic, is_double)) return std::nullopt;
  const double share = ratio(own.kernel.warp->double_instructions, own.kernel.warp->instructions);
  return Reading{share,
                 fmt::format("computes in double precision, in {:.0f}% of its instructions", 100 * share)};
}

std::optional<Reading> read_spills(const Suspect& own) {
  constexpr std::int64_t kWordBytes = 4;
  constexpr std::int64_t kUsualStackBytes = 64;  // The slow paths of sine and cosine have one.
  const auto region_bytes = total_bytes(own.region.traffic);
  if (!own.kernel.spills || region_bytes <= 0) return std::nullopt;
  const std::int64_t bytes =
      kWordBytes * *own.kernel.spills - (own.kernel.warp ? own.kernel.warp->stack_bytes : kUsualStackBytes);
  const double all_bytes = std::max(0.0, static_cast<double>(bytes) * threads_of(own.kernel));
  return Reading{all_bytes / static_cast<double>(*region_bytes),
                 fmt::format("spills {} bytes a thread from registers to memory, {} in all", bytes,
                             bytes_text(all_bytes))};
}

std::optional<Reading> read_blocks(const Suspect& own) {
  if (!own.occupancy) return std::nullopt;
  const std::int64_t multiprocessors = own.device.multiprocessors->count;
  return Reading{std::max(1.0, ratio(multiprocessors, own.occupancy->blocks)),
                 fmt::format("launches {} for {} multiprocessors", counted(own.occupancy->blocks, "block"),
                             multiprocessors)};
}

std::optional<Reading> read_coalescing(const Suspect& own) {
  if (!own.kernel.warp || own.kernel.warp->least_sectors == 0) return std::nullopt;
  const double excess = ratio(own.kernel.warp->sectors, own.kernel.warp->least_sectors);
  return Reading{
      excess,
      fmt::format("has uncoalesced loads or stores: a warp touches {:.1f} times the memory that it uses",
                  excess)};
}

// For work that a multiprocessor does at one piece a cycle, and of which each warp has so much.
std::optional<Reading> read_cycles(const Suspect& own, double cycles_per_warp, double badness,
                                   const std::string& what) {
  constexpr double kLeastShareOfTime = 0.6;
  const std::int64_t top_mhz = own.measurement.top_sm_mhz();
  if (!own.occupancy || !own.time_us || top_mhz == 0) return std::nullopt;
  const double least_us = cycles_per_warp * threads_of(own.kernel) / kWarpThreads /
                          static_cast<double>(own.device.multiprocessors->count * top_mhz);
  return Reading{badness,
                 fmt::format("{}, which alone take about {} of its {}", what,
                             time_text(std::min(least_us, *own.time_us)), time_text(*own.time_us)),
                 least_us >= kLeastShareOfTime * *own.time_us};
}

std::optional<Reading> read_bank_conflicts(const Suspect& own) {
  if (!own.kernel.warp || own.kernel.warp->least_bank_passes == 0) return std::nullopt;
  const WarpWork& warp = *own.kernel.warp;
  const double excess = ratio(warp.bank_passes, warp.least_bank_passes);
  return read_cycles(
      own, static_cast<double>(warp.bank_passes), excess,
      fmt::format("has bank conflicts in shared memory, and so {:.1f} times the passes over it", excess));
}

// Over all kernels, since a value may be computed anew in each that reads it.
std::optional<Reading> read_recomputation(const Suspect& own) {
  double values = 0;
  for (const Kernel& kernel : own.measurement.kernels) {
    if (kernel.kind != "kernel") continue;
    if (!kernel.warp || !kernel.warp->is_whole) return std::nullopt;
    values += static_cast<double>(kernel.warp->special_instructions) * threads_of(kernel);
  }
  const auto region_bytes = total_bytes(own.region.traffic);
  if (values == 0 || region_bytes <= 0) return std::nullopt;
  return Reading{values / static_cast<double>(*region_bytes),
                 fmt::format("recomputes values: it takes {:.1f} million exponentials, roots and the like",
                             values / 1e6)};
}

std::optional<Reading> read_indices(const Suspect& own) {
  if (!own.kernel.warp || own.kernel.warp->accesses == 0) return std::nullopt;
  const WarpWork& warp = *own.kernel.warp;
  return Reading{ratio(warp.wide_index_products, warp.access_bytes),
                 fmt::format("indexes in 64 bits, with the work of {:.0f} products for each load or store",
                             ratio(warp.wide_index_products, warp.accesses))};
}

std::optional<Reading> read_width(const Suspect& own) {
  constexpr double kWidestBytes = 16;
  if (!own.kernel.warp || own.kernel.warp->access_bytes <= 0) return std::nullopt;
  const double bytes = ratio(own.kernel.warp->access_bytes, own.kernel.warp->accesses);
  return Reading{
      kWidestBytes / bytes,
      fmt::format("has narrow loads and stores, of {:.2g} bytes a thread where 16 are possible", bytes)};
}

std::optional<Reading> read_count(const Suspect& own, std::int64_t instructions) {
  constexpr double kSchedulers = 4;  // Each starts one instruction of a warp in a cycle.
  const double count = static_cast<double>(instructions) * threads_of(own.kernel);
  return read_cycles(own, static_cast<double>(instructions) / kSchedulers, count,
                     fmt::format("runs more instructions, {:.0f} million over all threads", count / 1e6));
}

// Exact, but only for code without a branch.
std::optional<Reading> read_sass_instructions(const Suspect& own) {
  std::int64_t instructions = 0;
  for (const std::string_view line : split(own.sass, '\n')) {
    if (contains_any(line, {"BRA", "BRX", "CALL", "JMP"})) break;
    ++instructions;
    if (trimmed(line).starts_with("EXIT")) return read_count(own, instructions);
  }
  return std::nullopt;
}

std::optional<Reading> read_ptx_instructions(const Suspect& own) {
  if (!own.kernel.warp || !own.kernel.warp->is_whole) return std::nullopt;
  return read_count(own, own.kernel.warp->instructions);
}

std::optional<Reading> read_occupancy(const Suspect& own) {
  if (!own.occupancy || own.occupancy->waves < 1) return std::nullopt;  // The limit is then not reached.
  return Reading{1 / own.occupancy->share, fmt::format("has an occupancy of {:.0f}%, limited by {}",
                                                       100 * own.occupancy->share, own.occupancy->limit)};
}

std::optional<Reading> read_last_wave(const Suspect& own) {
  if (!own.occupancy) return std::nullopt;
  const double waves = own.occupancy->waves;
  return Reading{waves <= 1 ? 1 : std::ceil(waves) / waves,
                 fmt::format("has a last wave of blocks that fills only {:.0f}% of the GPU",
                             100 * (waves - std::floor(waves)))};
}

struct FlawRule {
  Flaw flaw;
  std::optional<Reading> (*read)(const Suspect&);
  double least_badness;
  double least_ratio;  // Over the winner's, if that is known
  bool needs_winner = false;
};

constexpr std::array kFlawRules{FlawRule{Flaw::kDoublePrecision, read_doubles, 0.05, 2},
                                FlawRule{Flaw::kSpills, read_spills, 0.1, 2},
                                FlawRule{Flaw::kFewBlocks, read_blocks, 1.5, 1.5},
                                FlawRule{Flaw::kUncoalesced, read_coalescing, 2, 1.5},
                                FlawRule{Flaw::kBankConflicts, read_bank_conflicts, 2, 1.5},
                                FlawRule{Flaw::kRecomputation, read_recomputation, 0.25, 2, true},
                                FlawRule{Flaw::kWideIndices, read_indices, 1, 2},
                                FlawRule{Flaw::kNarrowAccesses, read_width, 3, 2},
                                FlawRule{Flaw::kInstructions, read_sass_instructions, 1, 1.15, true},
                                FlawRule{Flaw::kInstructions, read_ptx_instructions, 1, 1.3, true},
                                FlawRule{Flaw::kOccupancy, read_occupancy, 3, 2},
                                FlawRule{Flaw::kLastWave, read_last_wave, 1.3, 1.25}};

std::vector<KernelFigures> longest_first(const Run& run, const Region& region,
                                         const Measurement& measurement) {
  std::vector<KernelFigures> kernels = kernel_figures(run, region, measurement);
  std::ranges::stable_sort(kernels, std::greater{}, &KernelFigures::total_us);
  return kernels;
}

// Kernels are paired by the order of their times. This is the place of the pair that lies furthest apart.
std::size_t worst_place(const std::vector<KernelFigures>& slow, const std::vector<KernelFigures>& fast) {
  const auto lost_us = [&](std::size_t place) {
    return slow[place].total_us.value_or(0) - (place < fast.size() ? fast[place].total_us.value_or(0) : 0);
  };
  std::size_t worst = 0;
  for (std::size_t place = 1; place < slow.size(); ++place)
    worst = lost_us(place) > lost_us(worst) ? place : worst;
  return worst;
}

Suspect suspect_of(const Run& run, const KernelFigures& own, const Device& device) {
  Suspect suspect{*own.region,   device, *own.measurement, *own.kernel, occupancy_of(*own.kernel, device),
                  own.median_us, {}};
  for (const SegmentGraph& graph : run.graphs) {
    if (graph.region != own.region->id || graph.provider != own.measurement->provider) continue;
    for (const Segment& segment : graph.segments) {
      if (segment.id == own.kernel->segment && segment.sass) suspect.sass = *segment.sass;
    }
  }
  return suspect;
}

}  // namespace

std::vector<FlawEvidence> flaws_of(const Run& run, const Region& region, const Measurement& loser,
                                   const Measurement& winner) {
  std::vector<FlawEvidence> flaws;
  const Device* device = run.find_device(region.device);
  const std::vector<KernelFigures> losers = longest_first(run, region, loser);
  const std::vector<KernelFigures> winners = longest_first(run, region, winner);
  if (device == nullptr || losers.empty() || winners.empty()) return flaws;
  const std::size_t place = worst_place(losers, winners);
  const Suspect slow = suspect_of(run, losers[place], *device);
  const Suspect fast = suspect_of(run, winners[place < winners.size() ? place : 0], *device);
  for (const FlawRule& rule : kFlawRules) {
    if (!flaws.empty() && flaws.back().flaw == rule.flaw) continue;
    const std::optional<Reading> own = rule.read(slow);
    if (!own || !own->may_matter || own->badness < rule.least_badness) continue;
    const std::optional<Reading> other = rule.read(fast);
    if (other ? own->badness >= rule.least_ratio * other->badness : !rule.needs_winner)
      flaws.push_back({rule.flaw, own->text});
  }
  return flaws;
}

}  // namespace fusescope
