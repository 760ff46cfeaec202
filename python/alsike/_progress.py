"""Shows what a long call is doing, in a terminal or a notebook."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 5.0


class Display:
    """Lines that stay, and under them one for the running step. It is redrawn in place if the stream `is_live`."""

    def __init__(self, stream: TextIO, is_live: bool) -> None:
        self._stream = stream
        self._is_live = is_live
        self._started = self._drawn = time.monotonic()
        self._width = 0

    def __call__(self, text: str, caption: str | None, share: float | None) -> None:
        if text:
            self.clear()
            self._write(text)
        now = time.monotonic()
        if caption is None or now - self._drawn < (_REDRAW_SECONDS if self._is_live else _LOG_SECONDS):
            return
        self._drawn = now
        if share is not None:
            share = min(share, 1.0)
            caption += f" [{'=' * round(share * _BAR_WIDTH):{_BAR_WIDTH}}] {share:.0%}"
        line = f"{caption} {now - self._started:.0f} s"
        if self._is_live:
            # A line that wrapped could not be drawn over.
            line = line[: shutil.get_terminal_size().columns - 1]
            self._write(f"\r{line:{self._width}}")
            self._width = len(line)
        else:
            self._write(f"{line}\n")

    def clear(self) -> None:
        if self._width:
            self._write(f"\r{'':{self._width}}\r")
            self._width = 0

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return "marimo" in sys.modules or hasattr(ipython and ipython.get_ipython(), "kernel")


@contextmanager
def showing(progress: bool | None) -> Iterator[Display | None]:
    """By default, only where someone is watching."""
    is_notebook = _is_notebook()
    # A notebook shows standard error as an error.
    stream = sys.stdout if is_notebook else sys.stderr
    is_live = is_notebook or (stream is not None and stream.isatty())
    if not (is_live if progress is None else progress):
        yield None
        return
    display = Display(stream, is_live)
    try:
        yield display
    finally:
        display.clear()
