#pragma once

#include <functional>
#include <kainjow/mustache.hpp>
#include <optional>
#include <string>

#include "core/pages/plot.h"
#include "core/report/page.h"

// Text from a run reaches a page only through the templates' escaping tags. The raw tags take only what
// render() has made.
namespace fusescope {

using Data = kainjow::mustache::data;
using List = kainjow::mustache::list;
using Object = kainjow::mustache::object;

[[nodiscard]] std::string render(const char* text, const Object& data);

// Mustache skips a section only for `false`, and looks a missing name up in the outer scopes.
[[nodiscard]] Data optional_data(const std::optional<std::string>& text);
[[nodiscard]] Data unless_empty(const std::string& text);

// What backticks set off becomes code.
[[nodiscard]] std::string sentence_html(std::string_view sentence);
// Says at its end if it is cut short.
[[nodiscard]] std::string listing_text(const std::string& text);

struct ItemsHtml {
  std::string html;
  std::size_t count = 0;
};

// As many of the first items as fit.
[[nodiscard]] ItemsHtml first_items(std::size_t count, std::size_t most_bytes,
                                    const std::function<std::string(std::size_t index)>& html_of);
// "Left out: 1900 of 2000 regions, those with the smallest gaps. REMEDY" Empty if nothing is.
[[nodiscard]] std::string left_out_html(std::size_t shown, std::size_t all, std::string_view items,
                                        std::string_view remedy = "The app shows them all.");

struct TableOptions {
  std::size_t most_bytes = room::kInnerTableBytes;
  std::string items = "rows, the last ones";        // For left_out_html()
  std::string view;                                 // That prints them all
  std::size_t all_rows = 0;                         // If the table is cut already
  std::function<Object(std::size_t row)> row_data;  // More for row.mustache
};

[[nodiscard]] ItemsHtml table_html(const ReportPage& page, const Table& table,
                                   const TableOptions& options = {});
// It takes the width that it is given. Only the points of the first `rows` rows are drawn.
[[nodiscard]] std::string plot_html(const ReportPage& page, const Plot& plot, std::size_t rows = SIZE_MAX);
// With tools to zoom it, and to save it under `name`.
[[nodiscard]] std::string drawing_html(const Drawing& drawing, const std::string& name);

}  // namespace fusescope
