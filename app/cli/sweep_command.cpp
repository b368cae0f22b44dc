#include "app/cli/subcommands.h"

namespace fusescope::cli {

void add_sweep(CLI::App& /*app*/) {}

}  // namespace fusescope::cli
