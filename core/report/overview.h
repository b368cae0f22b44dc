#pragma once

#include "core/pages/plot.h"
#include "core/regions/compare/comparison.h"
#include "core/views/table.h"

// Parts of the Summary and Compare pages, and of the same sections of the report.
namespace fusescope {

struct TimeKind {
  std::string_view kind;
  std::string_view title;
};

inline constexpr std::array kTimeKinds{TimeKind{kCold, "Device time, cold cache"},
                                       TimeKind{kWarm, "Device time, warm cache"},
                                       TimeKind{kWall, "Wall time, warm cache"}};

// One of the few figures that a summary opens with.
struct Headline {
  std::string value;
  std::string title;
  std::string caveat;  // What qualifies this very figure
};

// The step's time, what the script runs, its share of the peak, idle time and memory, as far as they are
// known.
[[nodiscard]] std::vector<Headline> headlines_of(const Run& run, const RealStep& step);

// Time, compile time and memory before and after `tune`. Empty for any other run.
[[nodiscard]] std::vector<Headline> tuning_headlines(const Run& run);

// The sentences of the summary view that neither headlines, phases nor findings replace.
[[nodiscard]] std::vector<std::string> other_summary_sentences(const Run& run, const Table& summary);

// The regions view, with each name before its id and verdicts that name both sides.
[[nodiscard]] Table named_regions(Table regions, const std::vector<Comparison>& comparisons);

// Any table that has the key `region`, with a column `region_name` before it.
[[nodiscard]] Table with_region_names(Table table, const Run& run);

// The kernels view, with labels that differ wherever the full names do.
[[nodiscard]] Table with_distinct_labels(Table kernels);

// How the run's kernels were timed, for each context that it has.
[[nodiscard]] std::string kernels_note(const Table& kernels);

// The regions with the largest gaps, and their causes.
[[nodiscard]] Table leading_regions(const Table& regions);

// The ids of the regions whose causes a summary gives.
[[nodiscard]] std::vector<std::string> summarised_regions(const Run& run);

// `regions` with the times, ratios, verdicts and gaps of another kind of series, in the same order. What
// holds only for cold times is unknown.
[[nodiscard]] Table regions_in_kind(Table regions, const std::vector<Comparison>& comparisons,
                                    const TimeKind& kind);

// The versions that decide what a compiler makes.
[[nodiscard]] std::string versions_text(const Run& run, std::string_view separator = ", ");

// Each region's time under one provider against another, in one kind of series.
[[nodiscard]] Plot scatter_plot(const std::vector<Comparison>& comparisons, const std::string& x_provider,
                                const std::string& y_provider, std::string_view kind);

// A shell command that profiles the kernel in that row with Nsight Compute. Empty if the run does not say how
// to launch it.
[[nodiscard]] std::string ncu_command(const Run& run, const std::string& run_path, const Table& kernels,
                                      std::size_t row);

}  // namespace fusescope
