"""The `fusescope` command: starts the native program and tells it which Python it belongs to."""

import os
import signal
import sys

from fusescope.installation import COMMAND, command_environment


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on.
    os.execve(COMMAND, [str(COMMAND), *sys.argv[1:]], command_environment())


if __name__ == "__main__":
    main()
