#include <algorithm>

#include "core/model/strings.h"
#include "core/pages/bar_drawings.h"
#include "core/pages/phase_drawing.h"
#include "core/report/markup.h"
#include "core/report/sections.h"
#include "core/views/evidence.h"
#include "core/views/real_step_summary.h"
#include "core/views/tuning_summary.h"
#include "core/views/views.h"
#include "core/views/wording.h"
#include "embedded/real_step_mustache.h"
#include "embedded/summary_mustache.h"

namespace fusescope {
namespace {

constexpr std::size_t kMostFindings = 12;  // Of each step
constexpr std::size_t kMostSentences = 20;
constexpr std::size_t kMostStepBars = 16;
constexpr double kPagePixels = 1240;

Object finding_data(ReportPage& page, const Finding& finding) {
  Data target = false;
  if (const std::optional<SpanId> span = evidence_of(page.timeline, finding)) {
    target = std::to_string(page.evidence.size());
    page.evidence.push_back(*span);
  }
  const std::string line = finding.source ? line_text(*finding.source) : finding.module.value_or("");
  return {
      {"kind", std::string(name_of(finding.kind))}, {"price", price_text(finding)},
      {"text", sentence_html(finding.text)},        {"line", unless_empty(shortened(line, room::kNameBytes))},
      {"advice", sentence_html(finding.advice)},    {"evidence", target}};
}

List headlines_data(const std::vector<Headline>& lines) {
  List headlines;
  for (const Headline& line : lines) {
    headlines.emplace_back(Object{{"value", shortened(line.value, room::kNameBytes)},
                                  {"title", shortened(line.title, room::kNameBytes)},
                                  {"caveat", shortened(line.caveat, room::kSentenceBytes)}});
  }
  return headlines;
}

Data tuning_data(const ReportPage& page) {
  const std::vector<Headline> headlines = tuning_headlines(page.run);
  if (headlines.empty()) return false;
  return Object{
      {"headlines", headlines_data(headlines)},
      {"switches",
       page.run.switches.empty() ? Data(false) : Data(table_html(page, switches_view(page.run)).html)},
      {"starts", table_html(page, tuning_view(page.run), {.view = "tuning"}).html},
      {"code", unless_empty(listing_text(tuned_code(page.run)))}};
}

std::string real_step_html(ReportPage& page, const RealStep& step) {
  List findings;
  std::size_t count = 0;
  for (const Finding& finding : page.findings) {
    if (finding.step == &step && ++count <= kMostFindings) findings.emplace_back(finding_data(page, finding));
  }
  const Drawing phases = phases_drawing(step, kPagePixels);
  return render(
      embedded::kRealStepMustache,
      {{"name", page.run.real_steps.size() > 1 ? Data(shortened(step.name, room::kNameBytes)) : Data(false)},
       {"headlines", headlines_data(headlines_of(page.run, step))},
       {"phases", phases.boxes.empty() ? "" : drawing_svg(phases)},
       {"has_findings", !step.ops.empty() || count > 0},
       {"nothing_large", optional_data(nothing_large_text(step, page.findings))},
       {"findings", findings},
       {"left_out", left_out_html(findings.size(), count, "findings, the smallest",
                                  "`fusescope show RUN findings` prints them all.")}});
}

std::string kinds_html(const Run& run) {
  std::vector<StepFigures> steps = step_figures(run);
  const std::size_t all = steps.size();
  if (all > kMostStepBars) steps.erase(steps.begin() + kMostStepBars, steps.end());
  return drawing_html(steps_drawing(steps, kPagePixels), "steps") +
         left_out_html(steps.size(), all, "bars, the last ones",
                       "`fusescope show RUN steps` prints them all.");
}

}  // namespace

std::string summary_html(ReportPage& page) {
  const std::size_t shown = std::min(room::kMostSteps, page.steps.size());
  std::string steps;
  for (std::size_t index = 0; index < shown; ++index) steps += real_step_html(page, *page.steps[index]);
  const std::vector<std::string> all = other_summary_sentences(page.run, page.results.summary);
  List sentences;
  for (const std::string& sentence : all) {
    if (sentences.size() < kMostSentences) sentences.emplace_back(sentence_html(sentence));
  }
  const std::string kinds = kinds_html(page.run);
  const Table compiles = compiles_view(page.run);
  const std::vector<std::string>& caveats = page.results.caveats;
  return render(
      embedded::kSummaryMustache,
      {{"tuning", tuning_data(page)},
       {"steps", unless_empty(steps + left_out_html(shown, page.steps.size(), "traces, the last ones"))},
       {"compiles",
        compiles.rows.empty() ? Data(false) : Data(table_html(page, compiles, {.view = "compiles"}).html)},
       {"has_kinds", !kinds.empty() || !sentences.empty()},
       {"kinds", kinds},
       {"is_imported",
        std::ranges::count(page.run.kernel_profiles, Context::kImported, &KernelProfile::context) > 0},
       {"sentences", sentences},
       {"left_out", left_out_html(sentences.size(), all.size(), "sentences, the last ones",
                                  "`fusescope show RUN summary` prints them all.")},
       {"leading", page.run.regions.empty()
                       ? Data(false)
                       : Data(table_html(page, leading_regions(page.results.regions)).html)},
       {"caveat", unless_empty(sentence_html(joined(caveats, " ")))}});
}

}  // namespace fusescope
