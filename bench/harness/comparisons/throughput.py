"""Requests a second on one core, with both sides ranking the same vectors."""

from collections.abc import Iterator

from harness.datasets import EQUAL_NORM
from harness.equal_norm import replace_with_unit_vectors
from harness.lab import Lab
from harness.load_test import HISTORY, HISTORY_LENGTH, PREDICT, SIMILAR, Scenario, request_rates
from harness.report import AtLeast, Row, Unit

PREDICT_TARGETS = {"dense": AtLeast(20), "shop": AtLeast(400), EQUAL_NORM: AtLeast(3)}


def predict_rows(lab: Lab, data: str) -> Iterator[Row]:
    yield _row(lab, data, "`/predict`", PREDICT, PREDICT_TARGETS[data])


def history_rows(lab: Lab, data: str) -> Iterator[Row]:
    yield _row(lab, data, f"`/predict` with a {HISTORY_LENGTH}-item history", HISTORY, AtLeast(10))


def similar_rows(lab: Lab, data: str) -> Iterator[Row]:
    yield _row(lab, data, "`/similar`", SIMILAR, AtLeast(10))


def _row(lab: Lab, data: str, measure: str, scenario: Scenario, target: AtLeast) -> Row:
    if data == EQUAL_NORM:
        model = lab.plain_model(data, iterations=1)
        replace_with_unit_vectors(model, lab.datasets.rng())
    else:
        model = lab.plain_model(data)
    rates = request_rates(lab, data, scenario, model, model.version)
    return Row(f"{measure}, one core", Unit.REQUESTS_A_SECOND, *rates, target)
