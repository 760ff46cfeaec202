"""What each side does when it is given no settings."""

from collections.abc import Iterator

from harness.alsike import Model
from harness.datasets import GOWALLA
from harness.lab import Lab, PeerFit
from harness.load_test import PREDICT, request_rates
from harness.report import AtLeast, AtMost, Figure, Row, Unit

TRAIN_TARGETS = {GOWALLA: AtMost(10), "dense": AtMost(3)}
PREDICT_TARGETS = {GOWALLA: AtLeast(5), "dense": AtLeast(8), "shop": AtLeast(100)}


def train_rows(lab: Lab, data: str) -> Iterator[Row]:
    model, peer = _default_models(lab, data)
    yield Row(
        "Tuned `train`, whole command",
        Unit.SECONDS,
        Figure(model.training.wall_seconds),
        Figure(peer.fit_seconds, "one default implicit fit"),
        TRAIN_TARGETS[data],
    )


def predict_rows(lab: Lab, data: str) -> Iterator[Row]:
    model, peer = _default_models(lab, data)
    rates = request_rates(lab, data, PREDICT, model, peer.factors)
    yield Row("`/predict` on default models, one core", Unit.REQUESTS_A_SECOND, *rates, PREDICT_TARGETS[data])


def _default_models(lab: Lab, data: str) -> tuple[Model, PeerFit]:
    events = lab.datasets.path(data)
    return lab.model(events), lab.peer_fit("implicit_fit", events, "default")
