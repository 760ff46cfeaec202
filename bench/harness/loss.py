"""How well saved factors fit, worked out without asking the program that made them."""

import numpy as np
from numpy.typing import NDArray

from harness.events import Events
from harness.factors import Factors
from harness.settings import ALPHA, REG

# Small enough for the gathered vectors to stay in cache.
PAIRS_PER_CHUNK = 1024


def implicit_loss(factors: Factors, events: Events, reg_by_count: float | None = None) -> float:
    """Per event: Σ_all s² + Σ_events ((1 + alpha)(1 - s)² - s²) + reg (‖X‖² + ‖Y‖²), where s = x·y.

    With `reg_by_count`, each vector's reg is that times its number of events, as in Spark.
    """
    user_gram, item_gram = _gram(factors.users.vectors), _gram(factors.items.vectors)
    scores = _dot_products(factors, events)
    all_pairs = np.sum(user_gram * item_gram)
    observed = np.sum((1 + ALPHA) * (1 - scores) ** 2 - scores**2)
    if reg_by_count is None:
        penalty = REG * (np.trace(user_gram) + np.trace(item_gram))
    else:
        sides = ((factors.users.vectors, events.users), (factors.items.vectors, events.items))
        penalty = reg_by_count * sum(np.square(side, dtype=np.float64).sum(axis=1)[rows].sum() for side, rows in sides)
    return float(all_pairs + observed + penalty) / len(events)


def rmse(factors: Factors, mean_rating: float, events: Events, ratings: NDArray[np.float32]) -> float:
    predicted = mean_rating + _dot_products(factors, events)
    for side, rows in ((factors.users, events.users), (factors.items, events.items)):
        if side.biases is not None:
            predicted += side.biases[rows]
    return float(np.sqrt(np.mean((predicted - ratings) ** 2)))


def _gram(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    precise = vectors.astype(np.float64)
    return precise.T @ precise


def _dot_products(factors: Factors, events: Events) -> NDArray[np.float64]:
    products = np.empty(len(events))
    for start in range(0, len(events), PAIRS_PER_CHUNK):
        chunk = slice(start, start + PAIRS_PER_CHUNK)
        users = factors.users.vectors.take(events.users[chunk], axis=0)
        items = factors.items.vectors.take(events.items[chunk], axis=0)
        products[chunk] = np.einsum("ij,ij->i", users, items)
    return products
