#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's
class App;
}

// Each adds a command, with its options and its action.
namespace fusescope::cli {

void add_sweep(CLI::App& app);
void add_host(CLI::App& app);

}  // namespace fusescope::cli
