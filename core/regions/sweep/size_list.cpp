#include "core/regions/sweep/size_list.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "core/model/error.h"

namespace fusescope {
namespace {

constexpr std::int64_t kLargestExponent = 48;
constexpr std::int64_t kLargestSize = std::int64_t{1} << kLargestExponent;
constexpr std::size_t kMostSizes = 1000;

class SizeReader {
 public:
  explicit SizeReader(std::string_view list) : list_(list), rest_(list) {}

  std::vector<std::int64_t> read() {
    do {
      read_item();
    } while (take(","));
    if (!rest_.empty()) fail_here();
    return sizes_;
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw InputError("'" + std::string(list_) + "' is not a list of sizes: " + reason + ". " +
                     std::string(kSizeListForms));
  }

  [[noreturn]] void fail_here() const {
    if (list_.empty()) fail("it is empty");
    fail(rest_.empty() ? "a number is missing at its end" : "'" + std::string(rest_) + "' cannot be read");
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::int64_t read_digits(std::int64_t most) {
    take("");
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::invalid_argument) fail_here();
    if (error != std::errc{} || value > static_cast<std::uint64_t>(most)) fail("sizes go from 1 to 2^48");
    rest_.remove_prefix(end - rest_.data());
    return static_cast<std::int64_t>(value);
  }

  std::int64_t read_size() {
    const bool is_power = take("2^");
    std::int64_t size =
        is_power ? std::int64_t{1} << read_digits(kLargestExponent) : read_digits(kLargestSize);
    if (is_power && take("+")) {
      size += read_digits(kLargestSize);
    } else if (is_power && take("-")) {
      size -= read_digits(kLargestSize);
    }
    if (size < 1 || size > kLargestSize) fail("sizes go from 1 to 2^48");
    return size;
  }

  void read_item() {
    const std::int64_t first = read_size();
    if (!take("..")) return add(first);
    const std::int64_t last = read_size();
    std::int64_t factor = 2;
    std::optional<std::int64_t> step;
    if (take(":x")) {
      factor = read_size();
      if (factor < 2) fail("a factor must be 2 or more");
    } else if (take(":")) {
      step = read_size();
    }
    if (first <= last) {
      for (std::int64_t size = first; size <= last; size = step ? size + *step : size * factor) {
        add(size);
        if (!step && size > last / factor) break;
      }
    } else {
      for (std::int64_t size = first; size >= last; size = step ? size - *step : size / factor) add(size);
    }
  }

  void add(std::int64_t size) {
    if (std::ranges::count(sizes_, size) == 0) sizes_.push_back(size);
    if (sizes_.size() > kMostSizes) fail("it has more than " + std::to_string(kMostSizes));
  }

  std::string_view list_;
  std::string_view rest_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace

std::vector<std::int64_t> parse_sizes(std::string_view list) { return SizeReader(list).read(); }

}  // namespace fusescope
