#include "core/report/html.h"

#include "core/model/strings.h"
#include "core/report/markup.h"
#include "core/report/sections.h"
#include "core/views/diff.h"
#include "core/views/plain_text.h"
#include "embedded/diff_mustache.h"
#include "embedded/ops_js.h"
#include "embedded/pictures_js.h"
#include "embedded/report_css.h"
#include "embedded/report_js.h"
#include "embedded/report_mustache.h"
#include "embedded/timeline_js.h"
#include "embedded/timeline_paint_js.h"

namespace fusescope {
namespace {

struct Section {
  const char* id;
  std::string title;
  std::string html;
  const char* hint = "";  // Stands in for empty HTML. Without one, the section is left out.
};

Section diff_section(const ReportPage& page, const Baseline& baseline) {
  List lead;
  for (const std::string& sentence : diff_lead(baseline.diff)) lead.emplace_back(sentence_html(sentence));
  const TableOptions options{.most_bytes = room::kTableBytes};
  return {"diff", "Against " + baseline.name,
          render(embedded::kDiffMustache,
                 {{"lead", lead},
                  {"counts", diff_counts(baseline.diff)},
                  {"table", table_html(page, diff_table(baseline.diff), options).html}})};
}

// Each takes an equal share of what is left, and passes on what it does not need.
void add_sharing_sections(const ReportPage& page, std::size_t left_bytes, std::vector<Section>& sections) {
  const Run& run = page.run;
  std::size_t sharers = 0;
  for (const bool is_empty :
       {run.host_profiles.empty(), page.results.kernels.rows.empty(), run.sweeps.empty(), run.graphs.empty()})
    sharers += is_empty ? 0 : 1;
  const auto share = [&](auto html_of) {
    std::string html = html_of(page, left_bytes / std::max<std::size_t>(1, sharers));
    left_bytes -= std::min(left_bytes, html.size());
    sharers -= html.empty() ? 0 : 1;
    return html;
  };
  const std::string host = share(host_html);
  const std::string kernels = share(kernels_html);
  const std::string sweeps = share(sweeps_html);
  sections.insert(sections.end(), {{"kernels", "Kernels", kernels},
                                   {"segments", "Segments", share(segments_html)},
                                   {"sweeps", "Sweeps", sweeps},
                                   {"host", "Host time", host}});
}

std::vector<Section> sections_of(ReportPage& page, const std::optional<Baseline>& baseline) {
  const std::string articles = articles_html(page);
  std::vector<Section> sections{{"summary", "Summary", summary_html(page)}};
  if (baseline) sections.push_back(diff_section(page, *baseline));
  const std::string ops = ops_html(page);
  sections.insert(
      sections.end(),
      {{"step", "Step", step_html(page),
        "This run has no timeline. `fusescope trace SCRIPT.py` and `fusescope import TRACE.json` make one."},
       {"ops", "Ops", ops,
        "This run has no ops of a real step. `fusescope trace SCRIPT.py` and `fusescope import TRACE.json` "
        "find them."},
       {"regions", "Regions", regions_html(page),
        "This run has no regions. `fusescope record SCRIPT.py` cuts them, and times each under every "
        "compiler."},
       {"details", "Each region", articles}});
  std::size_t left_bytes = room::kPageBytes - 2 * room::kInnerTableBytes;  // For the problems and the facts
  for (const Section& section : sections) left_bytes -= std::min(left_bytes, section.html.size());
  add_sharing_sections(page, left_bytes, sections);
  sections.push_back(
      {"problems", "Problems", table_html(page, page.results.problems, {.view = "problems"}).html});
  return sections;
}

}  // namespace

std::string report_html(const Run& run, const std::string& title, const std::optional<Baseline>& baseline) {
  ReportPage page{run};
  List sections;
  for (const auto& [id, name, html, hint] : sections_of(page, baseline)) {
    if (html.empty() && *hint == '\0') continue;
    sections.emplace_back(
        Object{{"id", id}, {"name", name}, {"html", unless_empty(html)}, {"hint", sentence_html(hint)}});
  }
  const auto sentence = [](const std::string& text) { return shortened(text, room::kSentenceBytes); };
  return printable_lines(
      render(embedded::kReportMustache,
             {{"title", title},
              {"version", FUSESCOPE_VERSION},
              {"style", embedded::kReportCss},
              {"script", joined({embedded::kReportJs, embedded::kPicturesJs, embedded::kTimelinePaintJs,
                                 embedded::kTimelineJs, embedded::kOpsJs},
                                "\n")},
              {"command", run.fact("run", "command") ? Data(sentence(page.results.command)) : Data(false)},
              {"machine", sentence(page.results.machine)},
              {"versions", sentence(versions_text(run))},
              {"started", unless_empty(sentence(run.fact("run", "started").value_or("")))},
              {"doubts", optional_data(page.results.doubts)},
              {"sections", sections},
              {"facts", table_html(page, page.results.facts, {.view = "facts"}).html}}));
}

OutputFile report_file(const std::filesystem::path& path) {
  return {path, [](std::string_view start) {
            return start.starts_with("<!DOCTYPE html>\n") && contains(start, " - fusescope</title>\n<style>");
          }};
}

}  // namespace fusescope
