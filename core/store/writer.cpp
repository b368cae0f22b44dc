#include "core/store/writer.h"

#include <SQLiteCpp/Transaction.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/model/error.h"
#include "core/store/format.h"
#include "core/store/rows.h"
#include "embedded/schema_sql.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

template <typename T>
std::vector<Json> rows_of(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

template <typename T>
std::vector<Json> child_rows(const std::vector<T>& values, const char* parent, std::int64_t parent_id) {
  std::vector<Json> rows = rows_of(values);
  for (std::size_t position = 0; position < rows.size(); ++position) {
    rows[position][parent] = parent_id;
    rows[position]["position"] = position;
  }
  return rows;
}

void insert_series(SQLite::Database& database, const Series& series, std::int64_t measurement_id) {
  const Json row = {{"measurement", measurement_id},
                    {"kind", series.kind},
                    {"stopped_on", series.stopped_on},
                    {"calls_per_sample", series.calls_per_sample}};
  std::vector<Json> samples = child_rows(series.samples, "series", insert_rows(database, "series", {row}));
  for (Json& sample : samples) {
    Json clocks = sample["clocks"];
    sample.erase("clocks");
    for (const char* column : {"sm_mhz", "memory_mhz", "throttle_reasons"}) sample[column] = clocks[column];
  }
  insert_rows(database, "samples", samples);
}

void insert_run(SQLite::Database& database, const Run& run) {
  SQLite::Transaction transaction(database);
  insert_rows(database, "facts", rows_of(run.facts), "ON CONFLICT DO UPDATE SET value = excluded.value");
  insert_rows(database, "devices", rows_of(run.devices), "ON CONFLICT DO NOTHING");
  insert_rows(database, "regions", rows_of(run.regions));
  insert_rows(database, "copies", rows_of(run.copies), "ON CONFLICT DO NOTHING");
  insert_rows(database, "problems", rows_of(run.problems),
              "ON CONFLICT DO UPDATE SET count = count + excluded.count");
  for (const Measurement& measurement : run.measurements) {
    Json row = measurement;
    row.erase("kernels");
    row.erase("series");
    const std::int64_t id = insert_rows(database, "measurements", {row});
    insert_rows(database, "kernels", child_rows(measurement.kernels, "measurement", id));
    for (const Series& series : measurement.series) insert_series(database, series, id);
  }
  transaction.commit();
}

void create_run(const fs::path& path, const Run& run) {
  SQLite::Database database(path.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; BEGIN; {} COMMIT;",
                            kApplicationId, kFormatVersion, embedded::kSchemaSql));
  insert_run(database, run);
}

std::string write_failure(const fs::path& path, const std::exception& error) {
  return fmt::format("Cannot write {}: {}. Check the free space and the folder's permissions.", path.string(),
                     error.what());
}

}  // namespace

void check_run_destination(const fs::path& path, bool replace) {
  const fs::path folder = fs::absolute(path).parent_path();
  if (access(folder.c_str(), W_OK) != 0 || !fs::is_directory(folder)) {
    throw InputError(fmt::format(
        "Cannot write {}: its folder is missing or read-only. Choose another with -o.", path.string()));
  }
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    throw InputError(fmt::format("{} is not a file. Give -o the name of a file.", path.string()));
  }
  if (!replace && fs::exists(path)) {
    throw InputError(
        fmt::format("{} exists. Choose another name with -o, or replace it with --force.", path.string()));
  }
}

RunWriter::RunWriter(fs::path path, bool replace, const Run& first) : path_(std::move(path)) {
  check_run_destination(path_, replace);
  const fs::path draft = fmt::format("{}.{}.part", fs::absolute(path_).string(), getpid());
  try {
    create_run(draft, first);
    // SQLite would play a journal of the replaced run back into the new one.
    fs::remove(path_.string() + "-journal");
    fs::rename(draft, path_);
    database_ = std::make_unique<SQLite::Database>(fs::absolute(path_).string(), SQLite::OPEN_READWRITE,
                                                   kBusyTimeoutMs);
  } catch (const std::runtime_error& error) {
    fs::remove(draft);
    throw MeasureError(write_failure(path_, error));
  }
}

RunWriter::~RunWriter() = default;

void RunWriter::commit(const Run& part) {
  try {
    insert_run(*database_, part);
  } catch (const SQLite::Exception& error) {
    throw MeasureError(write_failure(path_, error));
  }
}

}  // namespace fusescope
