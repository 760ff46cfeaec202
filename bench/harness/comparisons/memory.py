"""Peak resident memory of `alsike train`, against a budget rather than a peer."""

from collections.abc import Iterator

from harness.lab import Lab
from harness.report import AtMost, Figure, Row, Unit
from harness.settings import FACTORS

MEGABYTE = 1_000_000
BYTES_PER_EVENT = 32
BYTES_PER_FACTOR = 4
FIXED_BYTES = 100 * MEGABYTE


def rows(lab: Lab, data: str) -> Iterator[Row]:
    events = lab.datasets.events(data)
    factor_bytes = sum(events.shape) * FACTORS * BYTES_PER_FACTOR
    budget = BYTES_PER_EVENT * len(events) + 2 * factor_bytes + FIXED_BYTES
    peak = Figure(lab.plain_model(data).training.peak_bytes / MEGABYTE)
    yield Row("Peak memory in training", Unit.MEGABYTES, peak, Figure(budget / MEGABYTE, "budget"), AtMost(1))
