#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>

#include <fstream>

#include "core/model/error.h"
#include "core/model/json.h"
#include "core/store/reader.h"
#include "core/store/writer.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Store : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  void expect_refusal(const testing::Matcher<std::string>& message) const {
    EXPECT_THAT([&] { static_cast<void>(read_run(path)); }, ThrowsMessage<InputError>(message));
  }

  const fs::path folder = fs::temp_directory_path() / ("fusescope störe ?#" + std::to_string(getpid()));
  const fs::path path = folder / "a run.fusescope";
};

TEST_F(Store, ARealRunComesBackWhole) {
  const fusescope::Run sample = read_run(FUSESCOPE_SAMPLE_RUN);
  ASSERT_FALSE(sample.measurements.at(0).series.at(0).samples.empty());
  { const RunWriter writer(path, false, sample); }
  EXPECT_TRUE(Json(read_run(path)) == Json(sample));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Store, EachCommitCanBeReadAtOnce) {
  RunWriter writer(path, false, {.facts = {{"run", "status", "recording"}}, .regions = {{.id = "r"}}});
  const Problem problem = warning("kind", "'); DROP TABLE regions; --");
  writer.commit({.measurements = {{.region = "r", .provider = "eager"}}, .problems = {problem}});
  EXPECT_EQ(read_run(path).measurements.size(), 1);
  writer.commit({.facts = {{"run", "status", "complete"}}, .problems = {problem}});

  const fusescope::Run run = read_run(path);
  EXPECT_EQ(run.fact("run", "status"), "complete");
  EXPECT_EQ(run.problems.at(0).message, problem.message);
  EXPECT_EQ(run.problems.at(0).count, 2);
}

TEST_F(Store, ASwitchThatLostTimeIsNoDamage) {
  { const RunWriter writer(path, false, {.switches = {{.name = "cuda graphs", .gain_ns = -5e5}}}); }
  const fusescope::Run run = read_run(path);
  EXPECT_EQ(run.switches.at(0).gain_ns, -5e5);
  EXPECT_TRUE(run.problems.empty());
}

TEST_F(Store, ARunIsReplacedOnlyWhenAskedTo) {
  { const RunWriter first(path, false, {.regions = {{.id = "old"}}}); }
  EXPECT_THAT([&] { RunWriter(path, false, {}); }, ThrowsMessage<InputError>(HasSubstr("--force")));
  EXPECT_EQ(read_run(path).regions.size(), 1);
  { const RunWriter second(path, true, {}); }
  EXPECT_EQ(read_run(path).regions.size(), 0);
}

TEST_F(Store, ANewerRunIsRefusedByName) {
  { const RunWriter writer(path, false, {.facts = {{"version", "fusescope", "9.1.0"}}}); }
  SQLite::Database(path.string(), SQLite::OPEN_READWRITE).exec("PRAGMA user_version = 7");
  expect_refusal(
      AllOf(HasSubstr("fusescope 9.1.0 in format 7"), HasSubstr(FUSESCOPE_VERSION), HasSubstr("Upgrade")));
}

TEST_F(Store, OtherFilesAreNotRuns) {
  expect_refusal(HasSubstr("does not exist"));
  std::ofstream(path).close();
  expect_refusal(HasSubstr("is not a fusescope run"));
  SQLite::Database(path.string(), SQLite::OPEN_READWRITE).exec("CREATE TABLE other (x)");
  expect_refusal(HasSubstr("is not a fusescope run"));
  std::ofstream(path) << "import torch, and enough other text to be longer than a header\n";
  expect_refusal(HasSubstr("is not a fusescope run"));
}

TEST_F(Store, ACutOffRunIsCalledDamaged) {
  { const RunWriter writer(path, false, read_run(FUSESCOPE_SAMPLE_RUN)); }
  fs::resize_file(path, fs::file_size(path) / 2);
  expect_refusal(HasSubstr("damaged"));
}

}  // namespace
}  // namespace fusescope
