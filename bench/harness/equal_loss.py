"""Finding the shortest alsike run that fits as well as a peer's."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from harness.alsike import Model
from harness.process import MeasurementError

TOLERANCE = 1.001
ITERATIONS = (*range(3, 13), 15, 20, 30)


@dataclass(frozen=True)
class Attempt:
    model: Model
    iterations: int
    loss: float

    def __str__(self) -> str:
        return f"{self.iterations} iterations, {self.loss:.4f}"


def first_to_reach(peer_loss: float, attempt_with: Callable[[int], Attempt]) -> Attempt:
    # Each attempt is a whole run, so that the time reported is one that a user can get.
    for iterations in ITERATIONS:
        attempt = attempt_with(iterations)
        print(f"{attempt} against {peer_loss:.4f}", file=sys.stderr, flush=True)
        if attempt.loss <= peer_loss * TOLERANCE:
            return attempt
    raise MeasurementError(f"alsike did not reach the peer's {peer_loss:.4f}: {attempt}")
