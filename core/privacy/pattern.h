#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace fusescope {

// A regular expression of PCRE2's, in extended form, so that it may hold spaces and line breaks. The standard
// library's would overflow the stack on a long text.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  // With each match replaced. `replacement` may name groups, as $1.
  [[nodiscard]] std::string replaced(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace fusescope
