#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/model/quantity_text.h"
#include "core/model/strings.h"
#include "core/views/table_builder.h"
#include "core/views/views.h"

namespace fusescope {

Table written_view(const Run& run) {
  TableBuilder table("written", run.written);
  table.primary("action", "Action", "What the script would have done: created, changed or deleted.",
                &WrittenPath::action);
  table.primary(
      "bytes", "Bytes", Unit::kBytes,
      "The size that the file would have, or had before it was deleted. Empty for a folder or a link.",
      &WrittenPath::bytes);
  table.primary("path", "Path", "The real file or folder, which is as it was.", &WrittenPath::path);
  return table.take();
}

std::string written_text(const std::vector<WrittenPath>& written) {
  if (written.empty()) return "The script had no writes to divert.";
  std::vector<std::string> parts;
  for (const WriteAction action : {WriteAction::kCreated, WriteAction::kChanged, WriteAction::kDeleted}) {
    const auto count = std::ranges::count(written, action, &WrittenPath::action);
    if (count > 0)
      parts.push_back(fmt::format("{} {}", name_of(action),
                                  parts.empty() ? counted(count, "path") : std::to_string(count)));
  }
  return fmt::format("The script's writes were diverted. It would have {}.",
                     boost::replace_last_copy(joined(parts, ", "), ", ", " and "));
}

}  // namespace fusescope
