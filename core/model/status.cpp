#include "core/model/status.h"

#include "core/model/names.h"
#include "core/model/strings.h"

namespace fusescope {

// A failure has no word of its own.
constexpr auto names_of(Status::Kind /*unused*/) { return name_list("ok", "skipped", "wrong values"); }

std::string Status::text() const {
  if (kind == Kind::kFailed) return reason;
  return std::string(name_of(kind)) + (reason.empty() ? "" : ": " + reason);
}

Status Status::of_text(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::optional<Kind> kind = named<Kind>(text.substr(0, colon));
  if (colon == std::string_view::npos && kind) return {*kind};
  if (!kind || kind == Kind::kOk) return failed(std::string(text));
  return {*kind, std::string(trimmed(text.substr(colon + 1)))};
}

}  // namespace fusescope
