"""Which processor cores this process, and all that it starts, may use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def server_core() -> list[int]:
    return allowed_cores()[:1]


def client_core() -> list[int]:
    return allowed_cores()[1:2]


@contextmanager
def pinned_to(cores: Sequence[int]) -> Iterator[None]:
    """Confine the calling thread, as `taskset` does. Processes started meanwhile stay confined."""
    before = allowed_cores()
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
