#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <fmt/core.h>

#include <fstream>

#include "core/import/launch_table.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/store/reader.h"
#include "core/system/temporary_folder.h"

// An export of Nsight Systems also holds the environment of the traced processes. Only the names of kernels
// and GPUs are read from it.
namespace fusescope {
namespace {

using Tables = std::map<std::pair<std::int64_t, std::int64_t>, LaunchTable>;  // By process and device

constexpr const char* kKernelQuery =
    "SELECT start, end, globalPid, deviceId, value, gridX || ', ' || gridY || ', ' || gridZ, blockX || ', ' "
    "|| blockY || ', ' || blockZ, "
    "registersPerThread, staticSharedMemory + dynamicSharedMemory FROM CUPTI_ACTIVITY_KIND_KERNEL LEFT JOIN "
    "StringIds ON id = demangledName";

KernelTotal kernel_in(SQLite::Statement& row) {
  return {.kernel = {row.getColumn(4).getString(), "kernel", row.getColumn(5).getString(),
                     row.getColumn(6).getString(), row.getColumn(7).getInt64(), row.getColumn(8).getInt64()}};
}

KernelTotal copy_in(SQLite::Statement& row) {
  constexpr int kDeviceToDevice = 8;
  const int kind = row.getColumn(5).getInt();
  const char* direction = kind == 1                 ? "HtoD"
                          : kind == 2               ? "DtoH"
                          : kind == kDeviceToDevice ? "DtoD"
                                                    : "other";
  return {
      .kernel = {.name = std::string("Memcpy ") + direction,
                 .kind = "copy",
                 .traffic = traffic_of_bytes(row.getColumn(4).getDouble() * (kind == kDeviceToDevice ? 2 : 1),
                                             "from the trace")}};
}

KernelTotal memset_in(SQLite::Statement& row) {
  return {.kernel = {.name = "Memset",
                     .kind = "memset",
                     .traffic = traffic_of_bytes(row.getColumn(4).getDouble(), "from the trace")}};
}

KernelTotal graph_in(SQLite::Statement& row) {
  return {.kernel = {"CUDA graph " + row.getColumn(4).getString(), "kernel"},
          .note = "a whole graph, with the gaps between its kernels"};
}

void read_launches(const SQLite::Database& database, const std::string& query,
                   KernelTotal (*describe)(SQLite::Statement&), Imported& file, Tables& tables) {
  try {
    SQLite::Statement row(database, query);
    while (row.executeStep()) {
      if (file.options.wants_stop()) throw Error("The import was stopped, and nothing was written.");
      const double duration_ns = row.getColumn(1).getDouble() - row.getColumn(0).getDouble();
      LaunchTable& table = tables[{row.getColumn(2).getInt64(), row.getColumn(3).getInt64()}];
      table.add(table.row_for(describe(row)), duration_ns);
      table.add_interval(row.getColumn(0).getInt64(), as_integer(duration_ns).value_or(0));
    }
  } catch (const SQLite::Exception& error) {
    file.add_damage(1, fmt::format("A table could not be read to its end ({})", error.what()));
  }
}

void read_export(const std::filesystem::path& path, Imported& file) {
  SQLite::Database database(std::filesystem::absolute(path).string(), SQLite::OPEN_READONLY);
  database.exec("PRAGMA writable_schema = ON");  // Only so does SQLite open a file that is cut off.
  if (!database.tableExists("StringIds")) return;
  file.add_format("Nsight Systems export");
  Tables tables;
  // A table exists only if it has rows.
  if (database.tableExists("CUPTI_ACTIVITY_KIND_KERNEL"))
    read_launches(database, kKernelQuery, kernel_in, file, tables);
  if (database.tableExists("CUPTI_ACTIVITY_KIND_MEMCPY"))
    read_launches(database,
                  "SELECT start, end, globalPid, deviceId, bytes, copyKind FROM CUPTI_ACTIVITY_KIND_MEMCPY",
                  copy_in, file, tables);
  if (database.tableExists("CUPTI_ACTIVITY_KIND_MEMSET"))
    read_launches(database, "SELECT start, end, globalPid, deviceId, bytes FROM CUPTI_ACTIVITY_KIND_MEMSET",
                  memset_in, file, tables);
  if (database.tableExists("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")) {
    read_launches(database,
                  "SELECT start, end, globalPid, deviceId, graphId FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                  graph_in, file, tables);
    add_problem(
        file.run.problems,
        warning("whole graphs",
                file.name +
                    ": Each CUDA graph was traced as a whole, and counts as one busy kernel. To see its "
                    "kernels, profile with --cuda-graph-trace=node."));
  }
  for (auto& [key, table] : tables) {
    constexpr std::int64_t kProcessIds = std::int64_t{1} << 24U;
    const std::string suffix =
        fmt::format(", process {}, cuda:{}", key.first / kProcessIds % kProcessIds, key.second);
    table.finish(file, tables.size() > 1 ? suffix : "").device = fmt::format("cuda:{}", key.second);
  }
  if (tables.empty())
    add_problem(
        file.run.problems,
        warning("no kernels", file.name + ": The export holds no GPU work. Profile with --trace=cuda."));
  try {
    file.run.facts.push_back(
        {"device", file.name,
         database.execAndGet("SELECT group_concat(DISTINCT name) FROM TARGET_INFO_GPU").getString()});
  } catch (const SQLite::Exception&) {
    file.add_remark("device", "It does not name its GPU");
  }
}

}  // namespace

void read_database(Source& source, const std::filesystem::path& path, Imported& file) {
  std::optional<TemporaryFolder> folder;
  std::filesystem::path plain = path;
  if (source.is_packed()) {
    plain = folder.emplace().path() / "unpacked";
    std::ofstream unpacked(plain, std::ios::binary);
    for (std::string_view part; unpacked && !(part = source.peek()).empty(); source.skip(part.size()))
      unpacked << part;
    if (!unpacked.flush()) throw InputError("there is no room to unpack it. Point TMPDIR at a larger disk");
    if (is_run_file(plain)) {
      file.run = read_run(plain);
      return file.add_format("fusescope run");
    }
  }
  try {
    read_export(plain, file);
  } catch (const SQLite::Exception& error) {
    throw InputError(fmt::format("its database is damaged ({}). Export it again", error.what()));
  }
}

}  // namespace fusescope
