"""How a peer reports the part of its run that counts."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reporting(name: str) -> Iterator[dict[str, float]]:
    """Print the block's seconds as `name`, beside any figures that the block adds."""
    figures: dict[str, float] = {}
    start = time.perf_counter()
    yield figures
    figures[name] = time.perf_counter() - start
    # irspack's progress bar leaves its line unfinished.
    print(f"\n{json.dumps(figures)}")
