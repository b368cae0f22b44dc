#include "core/regions/record/schedule.h"

#include <gmock/gmock.h>

#include "core/launch/machine.h"

namespace fusescope {
namespace {

using testing::ElementsAre;

TEST(Schedule, RegionsCompileSideBySideButAreMeasuredAlone) {
  Schedule schedule;
  for (const char* region : {"a", "b"}) schedule.add(region, {"eager"});
  EXPECT_EQ(schedule.next_compile(0)->region, "a");
  EXPECT_EQ(schedule.next_compile(1)->region, "b");
  schedule.finish_task(1);
  EXPECT_FALSE(schedule.next_measurement());
  schedule.finish_task(0);

  EXPECT_EQ(schedule.next_measurement()->worker, 0);
  schedule.add("c", {"eager"});
  EXPECT_FALSE(schedule.next_measurement());
  EXPECT_FALSE(schedule.next_compile(1));
  schedule.finish_task(0);
  EXPECT_EQ(schedule.next_measurement()->worker, 1);
}

TEST(Schedule, ALostWorkersRegionsGoToAnotherWithoutTheProviderAtFault) {
  Schedule schedule;
  schedule.add("a", {"inductor", "eager"});
  schedule.add("b", {"inductor", "eager"});
  ASSERT_TRUE(schedule.next_compile(0));
  schedule.finish_task(0);
  ASSERT_TRUE(schedule.next_compile(0));
  schedule.settle("b", "inductor");
  schedule.lose(0);
  EXPECT_THAT(schedule.next_compile(1)->providers, ElementsAre("inductor", "eager"));
  EXPECT_THAT(schedule.next_compile(2)->providers, ElementsAre("eager"));
}

TEST(Schedule, ARegionWithoutProvidersIsDone) {
  Schedule schedule;
  schedule.add("a", {});
  EXPECT_TRUE(schedule.finished());
}

TEST(Schedule, WorkersFollowTheCoresAndTheFreeMemory) {
  EXPECT_EQ(worker_count_for(1, 0.5), 1);
  EXPECT_EQ(worker_count_for(8, 100), 4);
  EXPECT_EQ(worker_count_for(8, 9), 2);
  EXPECT_EQ(worker_count_for(128, 1000), 8);
  EXPECT_EQ(default_worker_count(std::int64_t{1} << 32), 1);
}

}  // namespace
}  // namespace fusescope
