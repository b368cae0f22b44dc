#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fusescope {

// Whether something was timed, and if not, why.
struct Status {
  enum class Kind : std::uint8_t { kOk, kSkipped, kWrongValues, kFailed };

  Kind kind = Kind::kOk;
  std::string reason;

  [[nodiscard]] static Status skipped(std::string reason) { return {Kind::kSkipped, std::move(reason)}; }
  [[nodiscard]] static Status failed(std::string reason) { return {Kind::kFailed, std::move(reason)}; }

  [[nodiscard]] bool ok() const { return kind == Kind::kOk; }
  [[nodiscard]] bool is_skipped() const { return kind == Kind::kSkipped; }
  // With wrong values too.
  [[nodiscard]] bool has_failed() const { return !ok() && !is_skipped(); }

  // As views, runs and workers have it: "ok", "skipped: REASON", "wrong values: REASON", or a failure's
  // reason.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static Status of_text(std::string_view text);
};

}  // namespace fusescope
