#include "core/store/reader.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <charconv>
#include <fstream>
#include <map>

#include "core/model/error.h"
#include "core/model/strings.h"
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
std::vector<T> read_table(const SQLite::Database& database, const std::string& table,
                          const std::string& columns = "*", const std::string& condition = "1") {
  std::vector<T> values;
  for (const Json& row : select_rows(
           database, fmt::format("SELECT {} FROM {} WHERE {} ORDER BY rowid", columns, table, condition))) {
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

// A list of integers as the writer leaves it. Anything else goes to the JSON parser.
std::vector<std::int64_t> integers_in(std::string_view list) {
  std::vector<std::int64_t> values;
  values.reserve(std::ranges::count(list, ',') + 1);
  for (const char* at = list.data() + 1; at < list.data() + list.size() - 1; ++at) {
    at = std::from_chars(at, list.data() + list.size(), values.emplace_back()).ptr;
    if (*at != ',' && *at != ']') return Json::parse(list);
  }
  return values;
}

// Samples and kernels are most of a run, and a JSON object for each would take ten times as long.
class RowReader {
 public:
  RowReader(const SQLite::Database& database, const std::string& query) : statement_(database, query) {}

  bool next() {
    column_ = 0;
    return statement_.executeStep();
  }

  template <typename... Values>
  void read(Values&... values) {
    (take(statement_.getColumn(column_++), values), ...);
  }

 private:
  static void take(const SQLite::Column& column, std::int64_t& value) { value = column.getInt64(); }
  static void take(const SQLite::Column& column, double& value) { value = column.getDouble(); }
  static void take(const SQLite::Column& column, std::string& value) { value = column.getString(); }
  template <typename T>
  static void take(const SQLite::Column& column, std::optional<T>& value) {
    column.isNull() ? value.reset() : take(column, value.emplace());
  }

  SQLite::Statement statement_;
  int column_ = 0;
};

// Which measurements to read, and how much of each.
struct Extent {
  std::string condition = "1";  // On the table `measurements`
  bool has_kernels = true;

  [[nodiscard]] std::string of_children() const {
    return "measurement IN (SELECT id FROM measurements WHERE " + condition + ")";
  }
};

std::map<std::int64_t, std::vector<Sample>> read_samples(const SQLite::Database& database,
                                                         const Extent& extent) {
  std::map<std::int64_t, std::vector<Sample>> by_series;
  RowReader row(database,
                fmt::format("SELECT series, round, duration_ns, rejected, issue_ns, busy_ns, {}, sm_mhz, "
                            "memory_mhz, throttle_reasons FROM samples WHERE series IN (SELECT id FROM "
                            "series WHERE {}) ORDER BY series, position",
                            extent.has_kernels ? "kernel_ns" : "''", extent.of_children()));
  std::string kernel_ns;
  for (std::int64_t series = 0; row.next();) {
    row.read(series);
    Sample& sample = by_series.try_emplace(by_series.end(), series)->second.emplace_back();
    std::optional<std::int64_t> sm_mhz;
    row.read(sample.round, sample.duration_ns, sample.rejected, sample.issue_ns, sample.busy_ns, kernel_ns,
             sm_mhz);
    if (kernel_ns.size() > 2) sample.kernel_ns = integers_in(kernel_ns);
    if (!sm_mhz) continue;
    Clocks& clocks = sample.clocks.emplace(Clocks{*sm_mhz});
    row.read(clocks.memory_mhz, clocks.throttle_reasons);
  }
  return by_series;
}

void read_kernels(const SQLite::Database& database, const Extent& extent,
                  std::map<std::int64_t, Measurement>& by_id) {
  RowReader row(database,
                "SELECT measurement, name, kind, grid, block, registers, shared_bytes, spills, segment, "
                "config, measured_bytes, traffic FROM kernels WHERE " +
                    extent.of_children() + " ORDER BY measurement, position");
  std::string traffic;
  for (std::int64_t id = 0; row.next();) {
    row.read(id);
    Kernel& kernel = by_id.at(id).kernels.emplace_back();
    row.read(kernel.name, kernel.kind, kernel.grid, kernel.block, kernel.registers, kernel.shared_bytes,
             kernel.spills, kernel.segment, kernel.config, kernel.measured_bytes, traffic);
    kernel.traffic = Json::parse(traffic).get<std::vector<Traffic>>();
  }
}

std::vector<Measurement> read_measurements(const SQLite::Database& database, const Extent& extent) {
  std::map<std::int64_t, std::vector<Sample>> samples = read_samples(database, extent);
  std::map<std::int64_t, Measurement> by_id;
  const char* columns = extent.has_kernels
                            ? "*"
                            : "id, region, provider, status, checked, program, settled, "
                              "peak_memory_bytes, counters_refused, core_wait_share, gpu_wait_share";
  for (const Json& row :
       select_rows(database, fmt::format("SELECT {} FROM measurements WHERE {}", columns, extent.condition)))
    by_id[row.at("id")] = row.get<Measurement>();
  if (extent.has_kernels) read_kernels(database, extent, by_id);
  for (const Json& row :
       select_rows(database, "SELECT * FROM series WHERE " + extent.of_children() + " ORDER BY id")) {
    Series& series = by_id.at(row.at("measurement")).series.emplace_back(row.get<Series>());
    series.samples = std::move(samples[row.at("id")]);
  }
  std::vector<Measurement> measurements;
  measurements.reserve(by_id.size());
  for (auto& [id, measurement] : by_id) measurements.push_back(std::move(measurement));
  return measurements;
}

Run read_small_tables(const SQLite::Database& database) {
  Run run{.facts = read_table<Fact>(database, "facts"),
          .devices = read_table<Device>(database, "devices"),
          .copies = read_table<CopyBaseline>(database, "copies"),
          .problems = read_table<Problem>(database, "problems"),
          .sweeps = read_table<Sweep>(database, "sweeps"),
          .host_profiles = read_table<HostProfile>(database, "host_profiles"),
          .kernel_profiles = read_table<KernelProfile>(database, "kernel_profiles"),
          .trials = read_table<Trial>(database, "trials")};
  read_children(database, "sweep_points", run.sweeps, &Sweep::points);
  read_children(database, "kernel_totals", run.kernel_profiles, &KernelProfile::kernels);
  return run;
}

Run read_tables(const SQLite::Database& database) {
  Run run = read_small_tables(database);
  run.regions = read_table<Region>(database, "regions");
  run.measurements = read_measurements(database, {});
  run.graphs = read_table<SegmentGraph>(database, "graphs");
  read_children(database, "segments", run.graphs, &SegmentGraph::segments);
  read_children(database, "edges", run.graphs, &SegmentGraph::edges);
  read_children(database, "host_scopes", run.host_profiles, &HostProfile::scopes);
  return run;
}

void read_in_full(const SQLite::Database& database, const std::vector<std::string>& regions, Run& outline) {
  // As hexadecimal, no id can be read as SQL.
  std::vector<std::string> ids;
  ids.reserve(regions.size());
  for (const std::string& id : regions) ids.push_back("'" + boost::algorithm::hex(id) + "'");
  std::erase_if(outline.measurements, [&](const Measurement& measurement) {
    return std::ranges::count(regions, measurement.region) > 0;
  });
  const std::string among = " IN (" + joined(ids, ", ") + ")";
  outline.append({.measurements = read_measurements(database, {"hex(region)" + among})});
  for (Region& region : read_table<Region>(database, "regions", "*", "hex(id)" + among))
    *std::ranges::find(outline.regions, region.id, &Region::id) = std::move(region);
}

std::string damaged(const fs::path& path, const std::exception& error) {
  return fmt::format("{} is damaged or unreadable ({}). Copy or record it again.", path.string(),
                     error.what());
}

Run read_snapshot(const fs::path& path, const std::function<Run(const SQLite::Database&)>& read) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
    throw InputError(fmt::format("{} does not exist. Check the path of the run.", path.string()));
  }
  if (!fs::is_regular_file(path)) throw InputError(not_a_run(path));
  try {
    // Read-write, where the file allows it, so that SQLite can undo what a killed recorder left half done.
    const bool has_journal = fs::exists(path.string() + "-journal", ignored);
    SQLite::Database database(
        fs::absolute(path).string(),
        (has_journal ? SQLite::OPEN_READWRITE : SQLite::OPEN_READONLY) | SQLite::OPEN_NOMUTEX,
        kBusyTimeoutMs);
    check_format(database, path);
    const SQLite::Transaction snapshot(database);
    return read(database);
  } catch (const SQLite::Exception& error) {
    throw InputError(error.getErrorCode() == SQLITE_NOTADB ? not_a_run(path) : damaged(path, error));
  } catch (const Json::exception& error) {
    throw InputError(damaged(path, error));
  } catch (const std::out_of_range& error) {
    throw InputError(damaged(path, error));
  }
}

}  // namespace

bool is_run_file(const fs::path& path) {
  constexpr std::streamoff kApplicationIdOffset = 68;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::ifstream file(path, std::ios::binary);
  file.seekg(kApplicationIdOffset);
  std::uint32_t id = 0;
  for (int byte = 0; byte < 4; ++byte) id = (id << 8U) | static_cast<std::uint8_t>(file.get());
  return id == kApplicationId;
}

Run read_run(const fs::path& path) { return read_snapshot(path, read_tables); }

Run read_outline(const fs::path& path, const std::function<std::vector<std::string>(const Run&)>& choose) {
  return read_snapshot(path, [&](const SQLite::Database& database) {
    Run run = read_small_tables(database);
    run.regions =
        read_table<Region>(database, "regions", "id, family, origin, direction, device, incumbent, calls");
    run.measurements = read_measurements(database, {.has_kernels = false});
    read_in_full(database, choose(run), run);
    return run;
  });
}

}  // namespace fusescope
