#include "core/pages/file_stem.h"

#include "core/model/strings.h"

namespace fusescope {

std::string file_stem(std::string_view name) {
  constexpr std::size_t kLongestStem = 100;
  std::string stem;
  for (const char letter : name.substr(0, kLongestStem)) {
    if (is_word_character(letter) || !(stem.empty() || stem.ends_with('-')))
      stem += is_word_character(letter) ? letter : '-';
  }
  if (stem.ends_with('-')) stem.pop_back();
  return stem.empty() ? "sweep" : stem;
}

}  // namespace fusescope
