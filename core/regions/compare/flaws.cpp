#include "core/regions/compare/flaws.h"

#include <fmt/core.h>

#include <cmath>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/regions/compare/kernel_figures.h"
#include "core/regions/compare/occupancy.h"

namespace fusescope {
namespace {

// A provider's longest kernel.
struct Suspect {
  const Region& region;
  const Device& device;
  const Measurement& measurement;
  const Kernel& kernel;
  std::optional<Occupancy> occupancy;
  std::optional<double> time_us;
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

std::optional<Reading> read_instructions(const Suspect& own) {
  constexpr double kThreadsPerCycle = 128;  // Four schedulers start one instruction of a warp each.
  constexpr double kLeastShareOfTime = 0.6;
  std::int64_t top_mhz = 0;
  for (const Series& series : own.measurement.series) {
    for (const Sample& sample : series.samples)
      top_mhz = std::max(top_mhz, sample.clocks.value_or(Clocks{}).sm_mhz);
  }
  if (!own.kernel.warp || !own.kernel.warp->is_whole || !own.occupancy || !own.time_us || top_mhz == 0)
    return std::nullopt;
  const double count = static_cast<double>(own.kernel.warp->instructions) * threads_of(own.kernel);
  const double least_us =
      count / kThreadsPerCycle / static_cast<double>(own.device.multiprocessors->count * top_mhz);
  return Reading{
      count,
      fmt::format(
          "runs more instructions, {:.0f} million over all threads, which alone take about {} of its {}",
          count / 1e6, time_text(std::min(least_us, *own.time_us)), time_text(*own.time_us)),
      least_us >= kLeastShareOfTime * *own.time_us};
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
                                FlawRule{Flaw::kRecomputation, read_recomputation, 0.25, 2, true},
                                FlawRule{Flaw::kWideIndices, read_indices, 1, 2},
                                FlawRule{Flaw::kNarrowAccesses, read_width, 3, 2},
                                FlawRule{Flaw::kInstructions, read_instructions, 1, 1.3, true},
                                FlawRule{Flaw::kOccupancy, read_occupancy, 3, 2},
                                FlawRule{Flaw::kLastWave, read_last_wave, 1.3, 1.25}};

std::optional<Suspect> suspect_of(const Run& run, const Region& region, const Measurement& measurement) {
  const Device* device = run.find_device(region.device);
  const std::vector<KernelFigures> kernels = kernel_figures(run, region, measurement);
  if (device == nullptr || kernels.empty()) return std::nullopt;
  const KernelFigures& longest = *std::ranges::max_element(kernels, {}, &KernelFigures::total_us);
  return Suspect{
      region,           *device, measurement, *longest.kernel, occupancy_of(*longest.kernel, *device),
      longest.median_us};
}

}  // namespace

std::vector<FlawEvidence> flaws_of(const Run& run, const Region& region, const Measurement& loser,
                                   const Measurement& winner) {
  std::vector<FlawEvidence> flaws;
  const std::optional<Suspect> slow = suspect_of(run, region, loser);
  const std::optional<Suspect> fast = suspect_of(run, region, winner);
  if (!slow || !fast) return flaws;
  for (const FlawRule& rule : kFlawRules) {
    const std::optional<Reading> own = rule.read(*slow);
    if (!own || !own->may_matter || own->badness < rule.least_badness) continue;
    const std::optional<Reading> other = rule.read(*fast);
    if (other ? own->badness >= rule.least_ratio * other->badness : !rule.needs_winner)
      flaws.push_back({rule.flaw, own->text});
  }
  return flaws;
}

}  // namespace fusescope
