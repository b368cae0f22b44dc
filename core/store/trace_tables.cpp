#include "core/store/trace_tables.h"

#include <SQLiteCpp/Statement.h>
#include <fmt/core.h>

#include <stdexcept>

#include "core/store/row_reader.h"
#include "core/store/rows.h"

namespace fusescope {
namespace {

template <typename T>
void insert_labels(SQLite::Database& database, const std::string& table, std::int64_t trace,
                   const std::vector<T>& labels) {
  insert_rows(database, table, labels.size(), [&](std::size_t id) {
    Json row = labels[id];
    row["trace"] = trace;
    row["id"] = id;
    return row;
  });
}

template <typename... Values>
void insert_event(SQLite::Statement& statement, const Values&... values) {
  int index = 0;
  for (const std::optional<std::int64_t>& value : {std::optional<std::int64_t>(values)...})
    value ? statement.bind(++index, *value) : statement.bind(++index);
  statement.exec();
  statement.reset();
}

template <typename T>
std::vector<T> read_labels(const SQLite::Database& database, const char* table, std::int64_t trace) {
  std::vector<T> labels;
  for_each_row(database, fmt::format("SELECT * FROM {} WHERE trace = {} ORDER BY id", table, trace),
               [&](const Json& row) { labels.push_back(row.get<T>()); });
  return labels;
}

void check_label(std::size_t label, std::size_t labels) {
  if (label >= labels) throw std::out_of_range("an event has no label");
}

}  // namespace

void insert_trace(SQLite::Database& database, const Trace& trace) {
  for (const std::string_view rows : {"labels WHERE trace", "launch_labels WHERE trace", "scopes WHERE trace",
                                      "launches WHERE trace", "traces WHERE id"}) {
    SQLite::Statement removal(database,
                              fmt::format("DELETE FROM {} IN (SELECT id FROM traces WHERE name = ?)", rows));
    removal.bind(1, trace.name);
    removal.exec();
  }
  const std::int64_t id = insert_rows(database, "traces", {Json{{"name", trace.name}, {"rank", trace.rank}}});
  insert_labels(database, "labels", id, trace.labels);
  insert_labels(database, "launch_labels", id, trace.launch_labels);
  SQLite::Statement scopes(database, "INSERT INTO scopes VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (const Scope& scope : trace.scopes)
    insert_event(scopes, id, scope.label, scope.thread, scope.start_ns, scope.end_ns, scope.correlation,
                 scope.sequence);
  SQLite::Statement launches(database, "INSERT INTO launches VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (const Launch& launch : trace.launches) {
    insert_event(launches, id, launch.label, launch.stream, launch.start_ns, launch.duration_ns,
                 launch.correlation, launch.op_correlation);
  }
}

std::vector<Trace> read_traces(const SQLite::Database& database) {
  std::vector<Trace> traces;
  for_each_row(database, "SELECT * FROM traces ORDER BY id", [&](const Json& row) {
    const std::int64_t id = row.at("id");
    Trace& trace = traces.emplace_back(Trace{
        row.at("name"), row.at("rank").get<std::optional<std::int64_t>>(),
        read_labels<Label>(database, "labels", id), read_labels<LaunchLabel>(database, "launch_labels", id)});
    const std::string of_trace = fmt::format(" WHERE trace = {} ORDER BY rowid", id);
    for (RowReader scopes(
             database,
             "SELECT label, thread, start_ns, end_ns, correlation, sequence FROM scopes" + of_trace);
         scopes.next();) {
      Scope& scope = trace.scopes.emplace_back();
      scopes.read(scope.label, scope.thread, scope.start_ns, scope.end_ns, scope.correlation, scope.sequence);
      check_label(scope.label, trace.labels.size());
    }
    for (RowReader launches(
             database,
             "SELECT label, stream, start_ns, duration_ns, correlation, op_correlation FROM launches" +
                 of_trace);
         launches.next();) {
      Launch& launch = trace.launches.emplace_back();
      launches.read(launch.label, launch.stream, launch.start_ns, launch.duration_ns, launch.correlation,
                    launch.op_correlation);
      check_label(launch.label, trace.launch_labels.size());
    }
  });
  return traces;
}

}  // namespace fusescope
