#include "core/privacy/contents.h"

#include <zlib.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <cstring>
#include <map>
#include <span>

#include "core/model/strings.h"

namespace fusescope {
namespace {

using Integers = std::vector<std::int64_t>;

constexpr std::size_t kMostExactValues = 1U << 22U;  // Capture sends no more.
// Among indices, a few negative numbers are marks, such as the label -100. Those between them would be
// invalid.
constexpr std::size_t kMostMarks = 2;

// Empty if they are damaged.
Integers values_of(const Json& input) {
  namespace base64 = boost::beast::detail::base64;
  const auto& text = input.at("contents").at("data").get_ref<const std::string&>();
  const std::size_t width = input.at("tensor").at("element_bytes");
  if (width == 0 || width > sizeof(std::int64_t)) return {};
  std::vector<Bytef> packed(base64::decoded_size(text.size()) + 3);
  packed.resize(base64::decode(packed.data(), text.data(), text.size()).first);
  constexpr std::size_t kBestCompression = 1032;
  std::vector<Bytef> bytes(std::min(kMostExactValues * width, kBestCompression * packed.size()));
  uLongf size = bytes.size();
  if (uncompress(bytes.data(), &size, packed.data(), packed.size()) != Z_OK) return {};
  const bool is_signed = input.at("tensor").at("dtype").get<std::string>().starts_with("int");
  const std::size_t spare_bits = is_signed ? 64 - 8 * width : 0;
  Integers values(size / width);
  for (std::size_t index = 0; index < values.size(); ++index) {
    std::memcpy(&values[index], &bytes[index * width], width);
    values[index] = (values[index] << spare_bits) >> spare_bits;
  }
  return values;
}

void describe_rows(const Integers& values, const Json& layout, Json& contents) {
  const bool has_rows = !layout.at("shape").empty() && layout.at("strides").back() != 0;
  const std::size_t length = has_rows ? layout.at("shape").back().get<std::size_t>() : 1;
  if (length < 2 || values.size() % length != 0) return;
  bool is_rising = true;
  bool is_distinct = length < values.size();
  for (auto start = values.begin(); start != values.end() && (is_rising || is_distinct); start += length) {
    Integers row(start, start + length);
    is_rising &= std::ranges::is_sorted(row);
    std::ranges::sort(row);
    is_distinct &= std::ranges::adjacent_find(row) == row.end();
  }
  if (is_rising) contents["rising_rows"] = true;
  if (is_distinct) contents["distinct_rows"] = true;
}

Json summary_of(Integers values, const Json& layout) {
  Json contents;
  describe_rows(values, layout, contents);
  std::ranges::sort(values);
  std::vector<std::pair<std::int64_t, std::int64_t>> counts;
  for (const std::int64_t value : values) {
    if (counts.empty() || counts.back().first != value) counts.emplace_back(value, 0);
    ++counts.back().second;
  }
  const auto is_negative = [](const auto& entry) { return entry.first < 0; };
  std::size_t marks = std::ranges::count_if(counts, is_negative);
  if (marks > kMostMarks || marks == counts.size()) marks = 0;
  // The ends of the range are told anyway, and padding mostly lies at one of them.
  std::map<std::int64_t, std::int64_t> known(counts.begin(), counts.begin() + marks + 1);
  known.insert(counts.back());
  std::map<std::int64_t, std::int64_t> values_by_count;
  for (const auto& [value, count] : counts) {
    if (!known.contains(value)) ++values_by_count[count];
  }
  contents.update({{"low", counts[marks].first},
                   {"high", counts.back().first},
                   {"known", known},
                   {"repeats", values_by_count}});
  return contents;
}

Json shape_of(const Json& definition, const Json& name) {
  for (const Json& input : definition.at("inputs")) {
    if (input.at("name") == name) return input.at("tensor").at("shape");
  }
  for (const Json& op : definition.at("aten").at("ops")) {
    for (const Json& result : op.at("results")) {
      if (result.at("name") == name) return result.at("tensor").at("shape");
    }
  }
  return {};
}

// The backward of a max pooling needs each index inside its own window, so the pooling itself has to make
// them.
Json pooling_behind(const Json& definition, const Json& input) {
  constexpr std::string_view kEnding = "_backward.default";
  if (!definition.contains("aten") || definition.at("aten").is_null()) return {};
  for (const Json& op : definition.at("aten").at("ops")) {
    const std::string target = op.at("target");
    const Json& args = op.at("args");
    if (!contains_any(target, {"aten.max_pool", "aten.adaptive_max_pool"}) || !target.ends_with(kEnding) ||
        args.size() < 3 || args.back() != Json{{"ref", input.at("name")}})
      continue;
    const Json& shape = input.at("tensor").at("shape");
    const Json window = contains(target, "adaptive")
                            ? Json::array({Json(shape.end() - (contains(target, "3d") ? 3 : 2), shape.end())})
                            : Json(args.begin() + 2, args.end() - 1);
    return {{"pooling", target.substr(5, target.size() - 5 - kEnding.size())},
            {"shape", shape_of(definition, args[1].at("ref"))},
            {"window", window}};
  }
  return {};
}

}  // namespace

void summarize_contents(Json& definition) {
  for (Json& input : definition.at("inputs")) {
    Json& contents = input["contents"];
    if (Json pooling = pooling_behind(definition, input); !pooling.is_null()) contents = std::move(pooling);
    if (!contents.is_object() || !contents.contains("data")) continue;
    Integers values = contents.contains("density") ? Integers() : values_of(input);
    contents.erase("data");
    if (!values.empty()) contents = summary_of(std::move(values), input.at("tensor"));
  }
}

}  // namespace fusescope
