"""Training on ratings to the held-out RMSE that cmfrec and LIBMF reach."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet

from harness.alsike import EXPLICIT_FLAGS
from harness.equal_loss import Attempt, first_to_reach
from harness.events import read_ratings
from harness.factors import read_factors
from harness.lab import Lab
from harness.loss import rmse
from harness.report import AtLeast, Figure, Row, Unit

HELD_OUT_SHARE = 0.05


def rows(lab: Lab, data: str) -> Iterator[Row]:
    source, events = lab.datasets.path(data), lab.datasets.events(data)
    held_out = lab.datasets.rng().random(len(events)) < HELD_OUT_SHARE
    test = replace(events, users=events.users[held_out], items=events.items[held_out])
    test_ratings = read_ratings(source)[held_out]
    train_file = lab.new_path("train.parquet")
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(source).filter(~held_out), train_file)

    def held_out_rmse(factors: Path, mean_rating: float) -> float:
        return rmse(read_factors(factors, test), mean_rating, test, test_ratings)

    def attempt_with(iterations: int) -> Attempt:
        model = lab.model(train_file, *EXPLICIT_FLAGS, "--iterations", iterations)
        return Attempt(model, iterations, held_out_rmse(model.version, model.manifest()["calibration"]["mean_rating"]))

    for name, target in (("cmfrec", AtLeast(5)), ("LIBMF", AtLeast(2))):
        peer = lab.peer_fit(f"{name.lower()}_fit", train_file)
        peer_rmse = held_out_rmse(peer.factors, peer.training.reported("mean_rating"))
        attempt = first_to_reach(peer_rmse, attempt_with)
        yield Row(
            "Explicit fit to equal RMSE",
            Unit.SECONDS,
            Figure(attempt.model.fit_seconds, str(attempt)),
            Figure(peer.fit_seconds, f"{name}, {peer_rmse:.4f}"),
            target,
        )
