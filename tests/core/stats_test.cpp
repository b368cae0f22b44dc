#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "core/stats/verdict.h"

namespace fusescope {
namespace {

std::vector<double> noisy(std::mt19937& random, double median_ns, double spread, std::size_t count) {
  std::lognormal_distribution<double> factor(0, spread);
  std::vector<double> samples(count);
  for (double& sample : samples) sample = median_ns * factor(random);
  return samples;
}

class Statistics : public testing::Test {
 protected:
  std::string_view word(double subject_ns, double rival_ns, double spread = 0.005, std::size_t count = 60) {
    return name_of(
        judge(noisy(random, subject_ns, spread, count), noisy(random, rival_ns, spread, count), 200)->word);
  }

  std::mt19937 random{1};
};

TEST_F(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({10, 20}, 0.2), 12);
  EXPECT_EQ(interquartile_range({1, 2, 3, 4, 5}), 2);
  EXPECT_EQ(median({}), std::nullopt);
}

TEST_F(Statistics, TheMediansIntervalNeedsEightValues) {
  EXPECT_FALSE(median_interval({1, 2, 3, 4, 5, 6, 7}));
  std::vector<double> values(100);
  std::iota(values.begin(), values.end(), 1);
  // Tables of the sign test give ranks 37 and 64 for 100 values at 99%.
  EXPECT_EQ(median_interval(values)->low, 37);
  EXPECT_EQ(median_interval(values)->high, 64);
}

TEST_F(Statistics, TheIntervalHoldsTheMedianOfASkewedDistribution) {
  int misses = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Interval interval = *median_interval(noisy(random, 100, 1, 25));
    misses += interval.low > 100 || interval.high < 100 ? 1 : 0;
  }
  EXPECT_LE(misses, 10);
}

TEST_F(Statistics, VerdictsAreSaidOfTheSubject) {
  EXPECT_EQ(word(50'000, 51'500), "faster");
  EXPECT_EQ(word(51'500, 50'000), "slower");
  EXPECT_EQ(word(50'000, 50'000), "same");
}

TEST_F(Statistics, NoiseOrTooFewSamplesLeaveItUndecided) {
  EXPECT_EQ(word(50'000, 51'500, 0.3), "undecided");
  EXPECT_EQ(word(50'000, 90'000, 0.005, 5), "undecided");
  EXPECT_FALSE(judge({}, {1, 2}, 0));
}

TEST_F(Statistics, ADifferenceBelowTheTimersGrainIsNone) { EXPECT_EQ(word(1000, 1100), "same"); }

TEST_F(Statistics, EqualProvidersAreNotToldApart) {
  for (int trial = 0; trial < 300; ++trial) {
    const std::string_view verdict = word(50'000, 50'000, 0.05, 20);
    EXPECT_TRUE(verdict == "same" || verdict == "undecided");
  }
}

}  // namespace
}  // namespace fusescope
