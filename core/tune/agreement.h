#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/json.h"

// Compares the results of a whole model, in which rounding has had many layers to grow.
namespace fusescope {

inline constexpr std::string_view kBatchGroup = "batch";
inline constexpr std::string_view kFirstWeightGroup = "first weight";
inline constexpr std::string_view kWeightChangeGroup = "weight change";

// A tensor, folded into a few sums with random signs. Two tensors lie about as far apart as their sums.
struct Sketch {
  std::string group;  // One of the above, "output", "loss" or "gradient"
  std::string name;   // Unique in its group
  std::string form;   // Dtype and shape
  std::int64_t count = 0;
  std::int64_t not_finite = 0;
  std::vector<double> sums;
  double norm = 0;
  std::int64_t step = 1;
};

FUSESCOPE_DECLARE_JSON(Sketch);

using Sketches = std::vector<Sketch>;

struct GroupAgreement {
  std::string group;
  double error = 0;  // The largest, as a share of a tensor's size. Infinite if forms or finite values differ.
  std::optional<std::string> failure;
  bool is_by_size = false;  // Rounding alone turns some of its tensors, so only their norms were compared.
  bool is_telling = true;   // False if right results could be as far apart as any
  bool is_telling_later = true;  // After the first step
};

struct Agreement {
  std::optional<std::string> failure;  // The first
  std::vector<GroupAgreement> groups;

  [[nodiscard]] const GroupAgreement* find(std::string_view group) const;
};

// `is_narrow` says that work is done in less than float32. `nudged` is what the expected side gives when its
// weights are changed by one rounding. The tolerance then grows to three times that difference.
[[nodiscard]] Agreement agreement_of(const Sketches& actual, const Sketches& expected, bool is_narrow,
                                     const Sketches* nudged = nullptr);

}  // namespace fusescope
