#include "core/views/wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/regions/compare/region_name.h"

namespace fusescope {

std::string region_title(const Region& region) {
  return fmt::format("{} ({})", region_name(region), region.id);
}

std::string after_region_name(const Run& run, const std::optional<std::string>& id,
                              const std::string& title) {
  const auto region = std::ranges::find(run.regions, id, &Region::id);
  return region == run.regions.end() ? title : region_name(*region) + " | " + title;
}

std::string verdict_text(const Comparison& comparison, const Verdict& verdict) {
  const std::string subject = comparison.subject.value_or("?");
  const std::string rival = comparison.rival.value_or("?");
  if (verdict.word == Ruling::kSame) return fmt::format("{} same as {}", subject, rival);
  if (verdict.word == Ruling::kUndecided) return fmt::format("{} against {} undecided", subject, rival);
  if (verdict.ratio <= 0) return fmt::format("{} {} than {}", subject, name_of(verdict.word), rival);
  const double factor = *verdict.ratio < 1 ? 1 / *verdict.ratio : *verdict.ratio;
  return fmt::format("{} {:.{}f}x {} than {}", subject, factor, factor < 2 ? 2 : 1, name_of(verdict.word),
                     rival);
}

std::string price_text(const Finding& finding) {
  if (!finding.worth_ns) return "no price";
  return fmt::format("{} ({:.0f}%)", ns_text(*finding.worth_ns), *finding.percent());
}

std::string line_text(const SourceLine& line) {
  return place_text(line) + (line.text.empty() ? "" : "  " + std::string(trimmed(line.text)));
}

std::string quoted_code(std::string_view sentence) {
  const std::vector<std::string_view> parts = split(sentence, '`');
  if (parts.size() % 2 == 0) return std::string(sentence);
  std::string text(parts.front());
  for (std::size_t index = 1; index < parts.size(); ++index)
    text.append(index % 2 == 1 ? "\u201c" : "\u201d").append(parts[index]);
  return text;
}

std::string text_with_unit(const Cell& cell, Unit unit) {
  const std::optional<double> number = as_number(cell);
  return number && unit == Unit::kMicroseconds ? time_text(*number) : display_text(cell, unit);
}

std::string title_with_unit(const Column& column) {
  return column.title + (column.unit == Unit::kMicroseconds ? " us" : "");
}

}  // namespace fusescope
