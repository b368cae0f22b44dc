#include "core/store/reader.h"

#include <SQLiteCpp/Transaction.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <map>

#include "core/model/error.h"
#include "core/store/format.h"
#include "core/store/rows.h"

namespace fusescope {
namespace {

namespace fs = std::filesystem;

std::string not_a_run(const fs::path& path) {
  return fmt::format("{} is not a fusescope run. `fusescope record SCRIPT.py` makes one.", path.string());
}

void check_format(SQLite::Database& database, const fs::path& path) {
  if (database.execAndGet("PRAGMA application_id").getInt() != kApplicationId)
    throw InputError(not_a_run(path));
  const int version = database.execAndGet("PRAGMA user_version").getInt();
  if (version > kFormatVersion) {
    const auto writers =
        select_rows(database, "SELECT value FROM facts WHERE section = 'version' AND name = 'fusescope'");
    throw InputError(fmt::format(
        "{} was written by fusescope {} in format {}, but fusescope {} reads formats up to {}. Upgrade "
        "fusescope.",
        path.string(), writers.empty() ? "of a later version" : writers[0]["value"].get<std::string>(),
        version, FUSESCOPE_VERSION, kFormatVersion));
  }
}

template <typename T>
std::vector<T> read_table(const SQLite::Database& database, const std::string& table) {
  std::vector<T> values;
  for (const Json& row : select_rows(database, "SELECT * FROM " + table + " ORDER BY rowid")) {
    values.push_back(row.get<T>());
  }
  return values;
}

template <typename Owner, typename Child>
void read_children(const SQLite::Database& database, const std::string& table, std::vector<Owner>& owners,
                   std::vector<Child> Owner::*member) {
  std::map<std::string, Owner*> by_name;
  for (Owner& owner : owners) by_name[owner.name] = &owner;
  for (const Json& row : select_rows(database, "SELECT * FROM " + table + " ORDER BY rowid")) {
    (by_name.at(row.at("owner"))->*member).push_back(row.get<Child>());
  }
}

std::vector<Measurement> read_measurements(const SQLite::Database& database) {
  std::map<std::int64_t, std::vector<Sample>> samples;
  for (const Json& row : select_rows(database, "SELECT * FROM samples ORDER BY series, position")) {
    Sample& sample = samples[row.at("series")].emplace_back(row.get<Sample>());
    if (!row.at("sm_mhz").is_null()) sample.clocks = row.get<Clocks>();
  }
  std::map<std::int64_t, Measurement> by_id;
  for (const Json& row : select_rows(database, "SELECT * FROM measurements")) {
    by_id[row.at("id")] = row.get<Measurement>();
  }
  for (const Json& row : select_rows(database, "SELECT * FROM kernels ORDER BY measurement, position")) {
    by_id.at(row.at("measurement")).kernels.push_back(row.get<Kernel>());
  }
  for (const Json& row : select_rows(database, "SELECT * FROM series ORDER BY id")) {
    Series& series = by_id.at(row.at("measurement")).series.emplace_back(row.get<Series>());
    series.samples = std::move(samples[row.at("id")]);
  }
  std::vector<Measurement> measurements;
  measurements.reserve(by_id.size());
  for (auto& [id, measurement] : by_id) measurements.push_back(std::move(measurement));
  return measurements;
}

Run read_tables(SQLite::Database& database) {
  const SQLite::Transaction snapshot(database);
  Run run{.facts = read_table<Fact>(database, "facts"),
          .devices = read_table<Device>(database, "devices"),
          .regions = read_table<Region>(database, "regions"),
          .measurements = read_measurements(database),
          .copies = read_table<CopyBaseline>(database, "copies"),
          .problems = read_table<Problem>(database, "problems"),
          .sweeps = read_table<Sweep>(database, "sweeps"),
          .graphs = read_table<SegmentGraph>(database, "graphs"),
          .host_profiles = read_table<HostProfile>(database, "host_profiles"),
          .kernel_profiles = read_table<KernelProfile>(database, "kernel_profiles")};
  read_children(database, "sweep_points", run.sweeps, &Sweep::points);
  read_children(database, "segments", run.graphs, &SegmentGraph::segments);
  read_children(database, "edges", run.graphs, &SegmentGraph::edges);
  read_children(database, "host_scopes", run.host_profiles, &HostProfile::scopes);
  read_children(database, "kernel_totals", run.kernel_profiles, &KernelProfile::kernels);
  return run;
}

std::string damaged(const fs::path& path, const std::exception& error) {
  return fmt::format("{} is damaged or unreadable ({}). Copy or record it again.", path.string(),
                     error.what());
}

}  // namespace

Run read_run(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
    throw InputError(fmt::format("{} does not exist. Check the path of the run.", path.string()));
  }
  if (!fs::is_regular_file(path)) throw InputError(not_a_run(path));
  try {
    SQLite::Database database(fs::absolute(path).string(), SQLite::OPEN_READONLY, kBusyTimeoutMs);
    check_format(database, path);
    return read_tables(database);
  } catch (const SQLite::Exception& error) {
    throw InputError(error.getErrorCode() == SQLITE_NOTADB ? not_a_run(path) : damaged(path, error));
  } catch (const Json::exception& error) {
    throw InputError(damaged(path, error));
  } catch (const std::out_of_range& error) {
    throw InputError(damaged(path, error));
  }
}

}  // namespace fusescope
