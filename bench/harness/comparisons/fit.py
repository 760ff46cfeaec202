"""Implicit training to the loss that `implicit` and irspack reach."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.equal_loss import Attempt, first_to_reach
from harness.factors import read_factors
from harness.lab import Lab, PeerFit
from harness.loss import implicit_loss
from harness.report import AtLeast, Figure, Row, Unit


def fit_rows(lab: Lab, data: str) -> Iterator[Row]:
    for name, arguments, target in (("implicit", ("matched",), AtLeast(15)), ("irspack", (), AtLeast(8))):
        peer = lab.peer_fit(f"{name}_fit", lab.datasets.path(data), *arguments)
        attempt = _match(lab, data, peer)
        yield Row(
            "Fit to the loss of the peer's 15 iterations",
            Unit.SECONDS,
            Figure(attempt.model.fit_seconds, str(attempt)),
            Figure(peer.fit_seconds, f"{name}, {_loss(lab, data, peer.factors):.4f}"),
            target,
        )


def command_rows(lab: Lab, data: str) -> Iterator[Row]:
    peer = lab.peer_fit("irspack_fit", lab.datasets.path(data))
    attempt = _match(lab, data, peer)
    yield Row(
        "File to saved model, equal loss",
        Unit.SECONDS,
        Figure(attempt.model.training.wall_seconds, str(attempt)),
        Figure(peer.training.wall_seconds, "irspack script"),
        AtLeast(4),
    )


def _match(lab: Lab, data: str, peer: PeerFit) -> Attempt:
    def attempt_with(iterations: int) -> Attempt:
        model = lab.plain_model(data, iterations=iterations)
        return Attempt(model, iterations, _loss(lab, data, model.version))

    return first_to_reach(_loss(lab, data, peer.factors), attempt_with)


@cache
def _loss(lab: Lab, data: str, factors: Path) -> float:
    events = lab.datasets.events(data)
    return implicit_loss(read_factors(factors, events), events)
