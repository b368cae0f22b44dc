#pragma once

#include <compare>
#include <concepts>
#include <memory>
#include <string>
#include <string_view>

namespace fusescope {

// A text that never changes, so that its copies can share one buffer. It stands in for a constant string.
class SharedText {
 public:
  SharedText() = default;
  SharedText(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {}
  SharedText(const char* text) : SharedText(std::string(text)) {}

  [[nodiscard]] const std::string& str() const {
    static const std::string kEmpty;
    return text_ ? *text_ : kEmpty;
  }
  operator const std::string&() const { return str(); }
  operator std::string_view() const { return str(); }

  [[nodiscard]] bool starts_with(std::string_view start) const { return str().starts_with(start); }

  // A template, so that the other side is not copied into a SharedText.
  template <std::convertible_to<std::string_view> Other>
  bool operator==(const Other& other) const {
    return std::string_view(str()) == std::string_view(other);
  }
  std::strong_ordering operator<=>(const SharedText& other) const { return str() <=> other.str(); }

 private:
  std::shared_ptr<const std::string> text_;
};

}  // namespace fusescope
