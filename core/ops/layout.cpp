#include "core/ops/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <numeric>
#include <set>

namespace fusescope {
namespace {

struct Step {
  std::int64_t stride = 0;
  std::int64_t size = 0;

  auto operator<=>(const Step&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// A dense run of bytes, repeated along axes of rising stride.
struct Footprint {
  std::int64_t start = 0;
  std::int64_t run = 0;
  std::vector<Step> axes;

  auto operator<=>(const Footprint&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

  [[nodiscard]] std::int64_t end() const {
    std::int64_t last = start + run;
    for (const Step& axis : axes) last += axis.stride * (axis.size - 1);
    return last;
  }
};

Footprint footprint_of(const TensorLayout& view) {
  Footprint footprint{view.offset * view.element_bytes, view.element_bytes, {}};
  std::vector<Step> axes;
  for (std::size_t dim = 0; dim < view.shape.size(); ++dim) {
    const std::int64_t stride = view.strides.at(dim) * view.element_bytes;
    if (stride < 0) footprint.start += stride * (view.shape[dim] - 1);
    if (stride != 0 && view.shape[dim] > 1) axes.push_back({std::abs(stride), view.shape[dim]});
  }
  std::ranges::sort(axes);
  for (const Step& axis : axes) {
    if (footprint.axes.empty() && axis.stride <= footprint.run) {
      footprint.run += axis.stride * (axis.size - 1);
    } else {
      footprint.axes.push_back(axis);
    }
  }
  return footprint;
}

// Empty if repeats of the run may overlap.
std::optional<std::int64_t> disjoint_bytes(const Footprint& footprint) {
  std::int64_t bytes = footprint.run;
  std::int64_t span = footprint.run;
  for (const Step& axis : footprint.axes) {
    if (axis.stride < span) return std::nullopt;
    bytes *= axis.size;
    span += axis.stride * (axis.size - 1);
  }
  return bytes;
}

// One bit per `grain` bytes. Doubling along each axis takes log(size) passes instead of size.
std::int64_t count_by_bitmap(const std::set<Footprint>& footprints, std::int64_t start, std::int64_t end) {
  std::int64_t grain = 0;
  for (const Footprint& footprint : footprints) {
    grain = std::gcd(std::gcd(grain, footprint.run), footprint.start - start);
    for (const Step& axis : footprint.axes) grain = std::gcd(grain, axis.stride);
  }
  const auto bits = [&](std::int64_t bytes) { return static_cast<std::size_t>(bytes / grain); };
  boost::dynamic_bitset<> touched(bits(end - start));
  for (const Footprint& footprint : footprints) {
    boost::dynamic_bitset<> own(touched.size());
    own.set(bits(footprint.start - start), bits(footprint.run), true);
    for (const Step& axis : footprint.axes) {
      for (std::int64_t done = 1; done < axis.size;) {
        const std::int64_t more = std::min(done, axis.size - done);
        own |= own << bits(axis.stride * more);
        done += more;
      }
    }
    touched |= own;
  }
  return static_cast<std::int64_t>(touched.count()) * grain;
}

}  // namespace

std::int64_t TensorLayout::elements() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

std::string TensorLayout::text() const {
  std::string text = fmt::format("{}[{}]", dtype, fmt::join(shape, ", "));
  if (!strides.empty()) text += fmt::format(" strides [{}]", fmt::join(strides, ", "));
  if (offset != 0) text += fmt::format(" offset {}", offset);
  return text;
}

std::int64_t distinct_bytes(const std::vector<TensorLayout>& views) {
  std::set<Footprint> footprints;
  for (const TensorLayout& view : views) {
    if (view.elements() > 0) footprints.insert(footprint_of(view));
  }
  if (footprints.empty()) return 0;
  const std::int64_t start = footprints.begin()->start;
  const std::int64_t end = std::ranges::max(footprints, {}, &Footprint::end).end();
  for (const Footprint& footprint : footprints) {
    const auto bytes = disjoint_bytes(footprint);
    if (bytes && (footprints.size() == 1 || *bytes == end - start)) return *bytes;
  }
  return count_by_bitmap(footprints, start, end);
}

}  // namespace fusescope
