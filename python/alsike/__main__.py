"""The `alsike` command, which is also `python -m alsike`."""

import signal
import sys

from alsike import _native


def main() -> int:
    # Python's own handler only sets a flag, which nothing would read until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["alsike", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
