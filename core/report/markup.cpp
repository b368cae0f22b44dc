#include "core/report/markup.h"

#include <fmt/core.h>

#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/report/sweep_files.h"
#include "embedded/drawing_mustache.h"

namespace fusescope {

std::string render(const char* text, const Object& data) {
  kainjow::mustache::mustache page{text};
  std::string html = page.render(Data(data));
  if (!page.is_valid()) throw Error("A template of the report is broken: " + page.error_message());
  return html;
}

Data optional_data(const std::optional<std::string>& text) { return text ? Data(*text) : Data(false); }

Data unless_empty(const std::string& text) { return text.empty() ? Data(false) : Data(text); }

std::string sentence_html(std::string_view sentence) {
  const std::string text = shortened(sentence, room::kSentenceBytes);
  std::vector<std::string_view> parts = split(text, '`');
  if (parts.size() % 2 == 0) parts = {text};
  std::string html;
  for (std::size_t index = 0; index < parts.size(); ++index)
    html +=
        render(index % 2 == 0 ? "{{text}}" : "<code>{{text}}</code>", {{"text", std::string(parts[index])}});
  return html;
}

std::string listing_text(const std::string& text) {
  if (text.size() <= room::kListingBytes) return text;
  return fmt::format("{}\n\nLeft out: the last {}. The app shows it all.",
                     shortened(text, room::kListingBytes),
                     bytes_text(static_cast<double>(text.size() - room::kListingBytes)));
}

ItemsHtml first_items(std::size_t count, std::size_t most_bytes,
                      const std::function<std::string(std::size_t index)>& html_of) {
  ItemsHtml items;
  for (; items.count < count; ++items.count) {
    const std::string next = html_of(items.count);
    if (items.html.size() + next.size() > most_bytes) break;
    items.html += next;
  }
  return items;
}

std::string left_out_html(std::size_t shown, std::size_t all, std::string_view items,
                          std::string_view remedy) {
  if (shown >= all) return "";
  return fmt::format(
      R"(<p class="left-out">{}</p>)",
      sentence_html(fmt::format("Left out: {} of {} {}. {}", all - shown, all, items, remedy)));
}

std::string drawing_html(const Drawing& drawing, const std::string& name) {
  if (drawing.height == 0) return "";
  return render(embedded::kDrawingMustache, {{"stem", file_stem(name)}, {"svg", drawing_svg(drawing)}});
}

}  // namespace fusescope
