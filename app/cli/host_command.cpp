#include "app/cli/subcommands.h"

namespace fusescope::cli {

void add_host(CLI::App& /*app*/) {}

}  // namespace fusescope::cli
