#include "core/regions/compare/causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/regions/compare/kernel_figures.h"

namespace fusescope {
namespace {

// A call is bound by the host when the device works for less than this share of it.
constexpr double kHostBoundShare = 0.5;
// Bytes that take less than this at the peak say nothing about bandwidth.
constexpr double kLeastTransferNs = 1000;

// One call under one provider.
struct Side {
  std::string provider;
  double cold_us = 0;
  std::optional<double> warm_us;
  std::optional<double> wall_us;
  std::optional<double> issue_us;
  std::int64_t launches = 0;
  std::optional<double> bytes;  // Of all its kernels
  double kernel_share = 1;      // Of its device time. On the CPU, the rest is Python and allocation.
};

Side side_of(const Run& run, const Comparison& comparison, const std::string& provider) {
  const Measurement& measurement = *comparison.find(provider);
  Side side{provider, *median_us(measurement, kCold), median_us(measurement, kWarm),
            median_us(measurement, kWall)};
  side.launches = std::ssize(measurement.kernels);
  if (side.launches > 0) side.bytes = 0;
  for (const Kernel& kernel : measurement.kernels) {
    const auto bytes = total_bytes(kernel.traffic);
    if (!bytes && kernel.kind != "memset") side.bytes.reset();
    if (bytes && side.bytes) *side.bytes += static_cast<double>(*bytes);
  }
  if (measurement.find_series(kColdParts) != nullptr) {
    double kernels_us = 0;
    for (const KernelFigures& kernel : kernel_figures(run, *comparison.region, measurement))
      kernels_us += kernel.total_us.value_or(0);
    side.kernel_share = std::min(1.0, kernels_us / side.cold_us);
  }
  if (const Series* wall = measurement.find_series(kWall)) {
    std::vector<double> issues_us;
    for (const Sample& sample : wall->samples) {
      if (sample.issue_ns && !sample.rejected) issues_us.push_back(*sample.issue_ns / 1000);
    }
    side.issue_us = median(issues_us);
  }
  return side;
}

// What a kernel takes before it moves anything: the least by which any copy of the run exceeds its transfer.
double start_up_us(const Run& run, const Device& device) {
  std::optional<double> least_us;
  for (const CopyBaseline& copy : run.copies) {
    if (copy.device != device.id || !device.peak_gb_per_s || copy.samples_ns.empty() || device.id == "cpu")
      continue;
    const double excess_us =
        (*median(copy.samples_ns) - static_cast<double>(copy.bytes) / *device.peak_gb_per_s) / 1000;
    // Writes that stay in the cache let a copy near its size beat the peak.
    if (copy.bytes < device.cache_bytes / 16) least_us = std::min(least_us.value_or(excess_us), excess_us);
  }
  return std::max(0.0, least_us.value_or(0));
}

// Splits the difference between two device times of one call.
GapSplit split_device(const Side& loser, double loser_us, const Side& winner, double winner_us,
                      double start_us) {
  GapSplit split{.winner = winner.provider, .loser = loser.provider, .gap_us = loser_us - winner_us};
  split.host_us = loser_us * (1 - loser.kernel_share) - winner_us * (1 - winner.kernel_share);
  split.launch_us = start_us * static_cast<double>(loser.launches - winner.launches);
  if (loser.bytes > 0 && winner.bytes > 0) {
    // The extra bytes cost what a byte costs the side that moves them.
    const auto& [heavy, heavy_us] =
        loser.bytes > winner.bytes ? std::tie(loser, loser_us) : std::tie(winner, winner_us);
    const double moving_us =
        std::max(0.0, heavy_us * heavy.kernel_share - start_us * static_cast<double>(heavy.launches));
    split.traffic_us = (*loser.bytes - *winner.bytes) * moving_us / *heavy.bytes;
  }
  split.kernel_us = split.gap_us - split.host_us - split.launch_us - split.traffic_us;
  return split;
}

// The device waits for the host as long as queueing a call outlasts running it. Other waits are launch gaps.
GapSplit split_wall(const Side& loser, const Side& winner, double start_us) {
  const auto host_us = [](const Side& side) {
    return std::clamp(side.issue_us.value_or(*side.wall_us) - *side.warm_us, 0.0,
                      std::max(0.0, *side.wall_us - *side.warm_us));
  };
  GapSplit split = split_device(loser, *loser.warm_us, winner, *winner.warm_us, start_us);
  const double waits_us = *loser.wall_us - *winner.wall_us - split.gap_us;
  split.gap_us += waits_us;
  split.host_us += host_us(loser) - host_us(winner);
  split.launch_us += waits_us - (host_us(loser) - host_us(winner));
  return split;
}

bool is_host_bound(const Comparison& comparison, const Side& first, const Side& second) {
  if (comparison.region->device != "cpu") {
    const auto waits = [](const Side& side) {
      return side.wall_us && side.warm_us && *side.warm_us < kHostBoundShare * *side.wall_us;
    };
    return waits(first) && waits(second);
  }
  const auto bytes = total_bytes(comparison.region->traffic);
  return bytes && comparison.device->peak_gb_per_s && first.wall_us && second.wall_us &&
         static_cast<double>(*bytes) / *comparison.device->peak_gb_per_s < kLeastTransferNs;
}

std::string device_sentence(const GapSplit& split, const Side& loser, const Side& winner,
                            const Device& device) {
  const std::string launches =
      fmt::format("{} against {}", counted(loser.launches, "kernel"), winner.launches);
  const std::string_view cause = split.main_cause();
  if (cause == "traffic") {
    return fmt::format(
        fmt::runtime(loser.launches > winner.launches ? "{}: {} of intermediates go through memory"
                                                      : "{}: {} more go through memory"),
        launches, bytes_text(*loser.bytes - *winner.bytes));
  }
  if (cause == "launches")
    return fmt::format("{}: starting them costs {} more", launches, time_text(split.launch_us));
  if (cause == "host")
    return fmt::format("{} spends {} more outside its kernels", loser.provider, time_text(split.host_us));
  if (!loser.bytes || !winner.bytes || *loser.bytes < kLeastTransferNs * device.peak_gb_per_s.value_or(0))
    return fmt::format("{}: {}'s take {} longer", launches, loser.provider, time_text(split.kernel_us));
  // These are the bytes of each side's own kernels, where the timings view has those of the region.
  const auto rate = [&](const Side& side) {
    const double gb_per_s = *side.bytes / 1000 / (side.cold_us * side.kernel_share);
    return fmt::format("{} GB/s on its kernels' {}{}", rounded_text(gb_per_s), bytes_text(*side.bytes),
                       device.peak_gb_per_s && gb_per_s > *device.peak_gb_per_s
                           ? " (above the peak, so the cache serves some)"
                           : "");
  };
  const bool is_alike = loser.launches == winner.launches;
  return fmt::format("{}: {} reaches {}, and {} {}", is_alike ? "Slower code" : launches, loser.provider,
                     rate(loser), winner.provider, rate(winner));
}

std::pair<Side, Side> loser_and_winner(const Run& run, const Comparison& comparison) {
  std::pair sides(side_of(run, comparison, *comparison.subject), side_of(run, comparison, *comparison.rival));
  if (sides.first.cold_us < sides.second.cold_us) std::swap(sides.first, sides.second);
  return sides;
}

GapSplit split_cold(const Run& run, const Comparison& comparison, const Side& loser, const Side& winner) {
  GapSplit split =
      split_device(loser, loser.cold_us, winner, winner.cold_us, start_up_us(run, *comparison.device));
  if (split.main_cause() == "kernels" && is_firm_gap(comparison.verdict->word))
    split.flaws = flaws_of(run, *comparison.region, *comparison.find(loser.provider),
                           *comparison.find(winner.provider));
  return split;
}

}  // namespace

std::string_view GapSplit::main_cause() const {
  const double most_us = std::max({host_us, launch_us, traffic_us, kernel_us});
  return most_us == kernel_us    ? "kernels"
         : most_us == traffic_us ? "traffic"
         : most_us == launch_us  ? "launches"
                                 : "host";
}

std::vector<GapSplit> split_gap(const Run& run, const Comparison& comparison) {
  if (!comparison.verdict) return {};
  const auto [loser, winner] = loser_and_winner(run, comparison);
  const double start_us = start_up_us(run, *comparison.device);
  std::vector<GapSplit> splits{split_cold(run, comparison, loser, winner)};
  if (loser.wall_us && winner.wall_us && loser.warm_us && winner.warm_us) {
    splits.push_back(loser.wall_us < winner.wall_us ? split_wall(winner, loser, start_us)
                                                    : split_wall(loser, winner, start_us));
  }
  for (GapSplit& split : splits) {
    split.region = comparison.region;
    split.basis = &split == splits.data() ? "device" : kWall;
    for (double* part :
         {&split.gap_us, &split.host_us, &split.launch_us, &split.traffic_us, &split.kernel_us}) {
      *part = *part * static_cast<double>(comparison.region->calls) + 0.0;  // Adding 0 turns -0 into 0.
    }
  }
  return splits;
}

std::optional<std::string> cause_of(const Run& run, const Comparison& comparison) {
  if (!comparison.verdict) return std::nullopt;
  const auto [loser, winner] = loser_and_winner(run, comparison);
  if (const auto& inside = comparison.unlike_model) {
    return fmt::format("No verdict: a call under {} takes {} inside the model, and {} on its own",
                       inside->provider, time_text(inside->call_us),
                       time_text(*comparison.device_us(inside->provider)));
  }
  const auto wall_text = [](const Side& left, const Side& right) {
    return fmt::format("{} under {} and {} under {}", time_text(*left.wall_us), left.provider,
                       time_text(*right.wall_us), right.provider);
  };
  const bool waits = is_host_bound(comparison, loser, winner);
  // On the CPU, device time is the call's whole duration, so the host can cause a gap in it.
  if (waits && comparison.region->device == "cpu")
    return fmt::format("Host-bound: a call takes {}, mostly to start its work", wall_text(loser, winner));
  const std::string on_host =
      waits ? fmt::format(". By wall time both wait for the host: a call takes {}", wall_text(loser, winner))
            : "";
  if (comparison.verdict->word == Ruling::kSame || comparison.verdict->word == Ruling::kUndecided)
    return "No firm difference" + on_host;
  const GapSplit split = split_cold(run, comparison, loser, winner);
  std::string sentence = device_sentence(split, loser, winner, *comparison.device);
  if (!split.flaws.empty())
    sentence +=
        fmt::format(". The kernel that loses most under {} {}", loser.provider, split.flaws.front().text);
  if (waits) return sentence + on_host;
  const auto by_wall = comparison.verdict_in(kWall);
  if (by_wall && by_wall->word == (loser.provider == comparison.subject ? Ruling::kFaster : Ruling::kSlower))
    sentence += fmt::format("; but by wall time {} wins, with {}", loser.provider, wall_text(loser, winner));
  return sentence;
}

}  // namespace fusescope
