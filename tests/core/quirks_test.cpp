#include "core/cuda/quirks.h"

#include <gmock/gmock.h>

#include "core/model/error.h"

// These replies are made up, after CUPTI's headers and the counter names in Nsight Compute's exports.
namespace fusescope::cuda {
namespace {

TEST(Quirks, TakesTheDramCountersThatTheChipHas) {
  const std::array hopper{"dram__bytes", "dram__bytes_read", "dram__bytes_write"};
  const std::array rtx_50{"dram__bytes", "dram__bytes_op_read", "dram__bytes_op_write"};
  const std::array integrated{"lts__t_bytes"};
  EXPECT_STREQ(dram_metrics(hopper)[0], "dram__bytes_read.sum");
  EXPECT_STREQ(dram_metrics(rtx_50)[1], "dram__bytes_op_write.sum");
  EXPECT_THROW(static_cast<void>(dram_metrics(integrated)), MeasureError);
}

TEST(Quirks, KnowsCuptisClockOnLinuxAndOnWsl) {
  constexpr std::chrono::hours kUp(5);
  constexpr std::chrono::hours kToday(490'000);
  const SystemClocks native{"6.8.0-45-generic", kToday, kUp};
  const SystemClocks wsl{"5.15.153.1-microsoft-standard-WSL2", kToday, kUp};
  EXPECT_TRUE(is_cuptis_own_clock(kToday, native));
  EXPECT_TRUE(is_cuptis_own_clock(kUp, wsl));
  EXPECT_FALSE(is_cuptis_own_clock(3 * kUp, wsl));  // Ticks at 3 GHz
  EXPECT_FALSE(is_cuptis_own_clock(kUp, native));   // Ticks at 1 GHz, as on Arm
}

}  // namespace
}  // namespace fusescope::cuda
