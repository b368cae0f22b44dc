#pragma once

#include <kainjow/mustache.hpp>
#include <optional>
#include <string>

#include "core/draw/drawing.h"
#include "core/views/table.h"

// Text from a run reaches a page only through the templates' escaping tags. The raw tags take only what
// render() has made.
namespace fusescope {

using Data = kainjow::mustache::data;
using List = kainjow::mustache::list;
using Object = kainjow::mustache::object;

[[nodiscard]] std::string render(const char* text, const Object& data);

// Mustache skips a section only for `false`, and looks a missing name up in the outer scopes.
[[nodiscard]] Data optional_data(const std::optional<std::string>& text);

[[nodiscard]] std::string table_html(const Table& table);
// With tools to zoom it, and to save it under `name`.
[[nodiscard]] std::string drawing_html(const Drawing& drawing, const std::string& name);

}  // namespace fusescope
