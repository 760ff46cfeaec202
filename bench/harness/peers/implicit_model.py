"""`implicit` models with the benchmark's settings."""

from pathlib import Path

from implicit.cpu.als import AlternatingLeastSquares

from harness.cores import allowed_cores
from harness.events import Events
from harness.factors import read_factors
from harness.settings import ALPHA, FACTORS, PEER_ITERATIONS, REG

# `implicit` takes the matrix value for the confidence, where alsike adds 1 to alpha times the value.
CONFIDENCE = 1 + ALPHA


def matched_model() -> AlternatingLeastSquares:
    """It minimises alsike's loss when its matrix holds `CONFIDENCE`."""
    return AlternatingLeastSquares(
        factors=FACTORS,
        regularization=REG,
        iterations=PEER_ITERATIONS,
        num_threads=len(allowed_cores()),
        random_state=1,
    )


def load_model(directory: Path, events: Events) -> AlternatingLeastSquares:
    factors = read_factors(directory, events)
    model = matched_model()
    model.user_factors, model.item_factors = factors.users.vectors, factors.items.vectors
    model.factors = factors.items.vectors.shape[1]
    return model
