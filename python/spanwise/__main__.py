"""The `spanwise` command."""

import os
import signal
import sys
from typing import NoReturn

from ._native import run_command


def main(program: str = sys.argv[0]) -> NoReturn:
    """Runs the command, and ends the process. Plugins call back through `program`."""
    # Python has set these two for itself. The command and what it starts expect them as they were.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGXFSZ"):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    run_command(os.path.abspath(program), ["spanwise", *sys.argv[1:]])


if __name__ == "__main__":
    import sysconfig

    main(os.path.join(sysconfig.get_path("scripts"), "spanwise"))
