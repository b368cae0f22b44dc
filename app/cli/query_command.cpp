#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "app/cli/commands.h"
#include "app/cli/subcommands.h"
#include "core/model/error.h"
#include "core/store/query.h"
#include "core/store/reader.h"

namespace fusescope::cli {
namespace {

struct QueryArguments {
  std::string run;
  std::string sql;
  std::string format = "table";
};

// A column without text is one of figures, which are aligned right and never cut.
Table query_table(QueryResult result) {
  Table table{"query"};
  for (const std::string& name : result.columns) table.columns.push_back({name, name, Unit::kCount, true});
  for (std::vector<QueryValue>& values : result.rows) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (QueryValue& value : std::exchange(values, {})) {
      if (std::holds_alternative<std::string>(value)) table.columns[row.size()].unit = Unit::kText;
      row.push_back(std::visit([](auto& held) { return Cell(std::move(held)); }, value));
    }
  }
  return table;
}

void query_command(const QueryArguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(arguments.run, ignored) && !is_run_file(arguments.run)) {
    throw InputError(
        fmt::format("{0} is not a fusescope run. `fusescope import {0}` makes one of another tool's file.",
                    arguments.run));
  }
  print_table(query_table(query_run(arguments.run, arguments.sql)), arguments.format);
}

}  // namespace

void add_query(CLI::App& app) {
  const auto arguments = std::make_shared<QueryArguments>();
  CLI::App* command = app.add_subcommand("query", "Read a run's tables with SQL");
  command->add_option("run", arguments->run, "The run file, which stays as it is")->required();
  command->add_option("sql", arguments->sql, "One SELECT, such as \"SELECT name, sql FROM sqlite_schema\"")
      ->required();
  add_format_option(*command, arguments->format, "csv and json are never cut to fit");
  command->callback([arguments] { query_command(*arguments); });
}

}  // namespace fusescope::cli
