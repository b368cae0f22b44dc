#include <fmt/core.h>

#include <algorithm>

#include "core/model/strings.h"
#include "core/pages/bar_drawings.h"
#include "core/report/markup.h"
#include "core/report/sections.h"
#include "embedded/article_mustache.h"
#include "embedded/kernels_mustache.h"
#include "embedded/modes_mustache.h"
#include "embedded/regions_mustache.h"

// The regions, together and one by one, and the kernels.
namespace fusescope {
namespace {

constexpr std::size_t kMostSampledRegions = 5;
constexpr std::size_t kMostDrawnRegions = 50;
constexpr std::size_t kMostCandidates = 200;
constexpr double kHalfPagePixels = 620;

// With a switch between the kinds of time.
std::string time_kinds_html(const std::function<std::string(std::string_view kind)>& html_of) {
  List modes;
  for (const auto& [kind, title] : kTimeKinds)
    modes.emplace_back(
        Object{{"title", std::string(title)}, {"first", modes.empty()}, {"html", html_of(kind)}});
  return render(embedded::kModesMustache, {{"modes", modes}});
}

std::string ratios_html(const std::vector<Comparison>& comparisons) {
  const std::vector<RatioRow> cold = ratio_rows(comparisons, kCold);
  if (cold.empty()) return "";
  const Comparison& first = *cold.front().comparison;
  return time_kinds_html([&](std::string_view kind) {
    const Plot scatter = scatter_plot(comparisons, *first.rival, *first.subject, kind);
    return fmt::format(R"(<div class="pair"><div class="ratios">{}</div><div>{}</div></div>)",
                       drawing_html(ratios_drawing(ratio_rows(comparisons, kind), kHalfPagePixels), "ratios"),
                       drawing_html(plot_drawing(scatter, kHalfPagePixels), "scatter"));
  });
}

std::string article_html(const ReportPage& page, std::size_t row) {
  const RegionResults region = region_results(page.run, page.results, row);
  List programs;
  for (const Listing& program : region.programs)
    programs.emplace_back(Object{{"title", program.title}, {"text", listing_text(program.text)}});
  const auto samples_html = [&](std::string_view kind) {
    return drawing_html(samples_drawing(page.results.comparisons.at(row), kind, kHalfPagePixels), "samples");
  };
  return render(embedded::kArticleMustache,
                {{"id", region.id},
                 {"heading", region.heading},
                 {"verdict", shortened(region.verdict, 2 * room::kSentenceBytes)},
                 {"ops", shortened(region.ops, room::kSentenceBytes)},
                 {"programs", programs},
                 {"samples", row < kMostSampledRegions ? Data(time_kinds_html(samples_html)) : Data(false)},
                 {"timings", table_html(page, region.timings).html},
                 {"source", table_html(page, region.source).html},
                 {"kernels", table_html(page, region.kernels).html},
                 {"traffic", table_html(page, region.traffic).html}});
}

Table first_rows(const Table& table, std::size_t count) {
  const auto end = table.rows.begin() + static_cast<std::ptrdiff_t>(std::min(count, table.rows.size()));
  return {table.name, table.columns, {table.rows.begin(), end}};
}

List caveats_data(const ReportPage& page) {
  List caveats;
  for (const std::string& caveat : page.results.caveats) caveats.emplace_back(sentence_html(caveat));
  return caveats;
}

}  // namespace

std::string articles_html(ReportPage& page) {
  const std::vector<Comparison>& all = page.results.comparisons;
  const ItemsHtml shown =
      first_items(all.size(), room::kArticlesBytes, [&](std::size_t row) { return article_html(page, row); });
  for (std::size_t row = 0; row < shown.count; ++row) page.articles.insert(all[row].region->id);
  return shown.html +
         left_out_html(shown.count, count_regions(page.run), "regions, those with the smallest gaps");
}

std::string regions_html(const ReportPage& page) {
  const RunResults& results = page.results;
  if (results.comparisons.empty()) return "";
  const std::size_t drawn = std::min(kMostDrawnRegions, results.comparisons.size());
  const TableOptions options{room::kTableBytes, "regions, those with the smallest gaps", "regions",
                             count_regions(page.run)};
  return render(embedded::kRegionsMustache,
                {{"note", results.ratio_note()},
                 {"table", table_html(page, results.regions, options).html},
                 {"caveats", caveats_data(page)},
                 {"ratios", ratios_html({results.comparisons.begin(),
                                         results.comparisons.begin() + static_cast<std::ptrdiff_t>(drawn)})},
                 {"times", plot_html(page, comparison_plot(first_rows(results.regions, drawn),
                                                           providers_of(page.run)))},
                 {"left_out", left_out_html(drawn, count_regions(page.run), "regions in these charts")}});
}

std::string kernels_html(const ReportPage& page, std::size_t most_bytes) {
  const RunResults& results = page.results;
  if (results.kernels.rows.empty()) return "";
  std::string configs;
  if (results.configs) {
    const TableOptions options{
        .most_bytes = room::kTableBytes, .view = "configs", .all_rows = results.configs->rows.size()};
    configs =
        table_html(page, with_region_names(first_rows(*results.configs, kMostCandidates), page.run), options)
            .html;
  }
  // A row takes twice the bytes of its marker.
  const std::size_t table_bytes = (most_bytes - std::min(most_bytes / 2, configs.size())) * 2 / 3;
  const ItemsHtml table =
      table_html(page, results.kernels,
                 {table_bytes, "kernels, those with the least time, here and in the chart", "kernels",
                  results.all_kernels});
  return render(embedded::kKernelsMustache, {{"note", kernels_note(results.kernels)},
                                             {"plot", plot_html(page, results.bandwidth, table.count)},
                                             {"table", table.html},
                                             {"configs", unless_empty(configs)}});
}

}  // namespace fusescope
