"""The `tilewright` command, which `python -m tilewright` runs too."""

import signal
import sys

from . import _native


def main() -> None:
    """Run the command line of this process, and exit with its status."""
    # The command cleans up after Ctrl-C by itself, and Python's handler would wait for it to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["tilewright", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
