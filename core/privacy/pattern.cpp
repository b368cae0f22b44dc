#include "core/privacy/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <stdexcept>

namespace fusescope {
namespace {

PCRE2_SPTR units_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(
      pcre2_compile(units_of(expression), expression.size(), PCRE2_EXTENDED, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code_) throw std::invalid_argument("A pattern is wrong at " + std::string(expression.substr(offset)));
}

std::string Pattern::replaced(std::string_view text, std::string_view replacement) const {
  constexpr std::uint32_t kOptions =
      PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH | PCRE2_SUBSTITUTE_UNSET_EMPTY;
  std::string result(text.size() + 64, '\0');
  for (;;) {
    PCRE2_SIZE size = result.size();
    const int status = pcre2_substitute(code_.get(), units_of(text), text.size(), 0, kOptions, nullptr,
                                        nullptr, units_of(replacement), replacement.size(),
                                        reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
    // A text that cannot be searched cannot be known to be harmless.
    if (status < 0 && status != PCRE2_ERROR_NOMEMORY) return "...";
    result.resize(size);
    if (status >= 0) return result;
  }
}

}  // namespace fusescope
