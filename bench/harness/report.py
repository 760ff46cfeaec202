"""The Markdown table of results."""

from dataclasses import dataclass
from enum import Enum

COLUMNS = ("Measure", "Data", "alsike", "Peer", "Ratio", "Target")


class Unit(Enum):
    SECONDS = "{:.2f} s"
    MILLISECONDS = "{:.3f} ms"
    MEGABYTES = "{:,.0f} MB"
    REQUESTS_A_SECOND = "{:,.0f} req/s"
    EVENTS_A_SECOND = "{:,.0f} events/s"


@dataclass(frozen=True)
class Figure:
    value: float
    note: str = ""

    def text(self, unit: Unit) -> str:
        return unit.value.format(self.value) + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True)
class AtLeast:
    """alsike should be this many times as fast as the peer."""

    times: float


@dataclass(frozen=True)
class AtMost:
    """alsike may cost this many times what the peer does."""

    times: float


@dataclass(frozen=True)
class Row:
    measure: str
    unit: Unit
    alsike: Figure
    peer: Figure
    target: AtLeast | AtMost

    def cells(self, data: str) -> tuple[str, ...]:
        cost = self.alsike.value / self.peer.value
        if self.unit in (Unit.REQUESTS_A_SECOND, Unit.EVENTS_A_SECOND):
            cost = 1 / cost
        if isinstance(self.target, AtLeast):
            ratio, sign, met = f"{1 / cost:.2f}x as fast", "≥", 1 / cost >= self.target.times
        else:
            ratio, sign, met = f"{cost:.2f}x as much", "≤", cost <= self.target.times
        target = f"{sign} {self.target.times:g}x: {_verdict(met)}"
        return self.measure, data, self.alsike.text(self.unit), self.peer.text(self.unit), ratio, target


@dataclass(frozen=True)
class Check:
    """A result with no peer, such as a count of failures."""

    measure: str
    result: str
    target: str
    met: bool

    def cells(self, data: str) -> tuple[str, ...]:
        return self.measure, data, self.result, "", "", f"{self.target}: {_verdict(self.met)}"


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_header() -> None:
    print_cells(*COLUMNS)
    print_cells(*["---"] * len(COLUMNS))


def print_cells(*cells: str) -> None:
    padding = ("",) * (len(COLUMNS) - len(cells))
    print(f"| {' | '.join(cells + padding)} |", flush=True)
