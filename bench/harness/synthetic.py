"""Generated event logs. They are for timing, and say nothing about the quality of lists."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

GENRES = 150
FAVOURITE_GENRES = 3
BROWSING_SHARE = 0.3
RATING_RANK = 10
FIRST_TIMESTAMP = 1_735_689_600
SECONDS_A_YEAR = 365 * 24 * 3600


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    events: int

    def scaled(self, scale: float) -> "Shape":
        users, items = max(20, round(self.users * scale)), max(100, round(self.items * scale))
        # The matrix shrinks with the square of the scale, and a nearly full one takes for ever to draw.
        return Shape(users, items, min(max(items, round(self.events * scale)), users * items // 4))


SHAPES = {
    "dense": Shape(138_000, 27_000, 18_000_000),
    "wide": Shape(360_000, 290_000, 17_000_000),
    "shop": Shape(2_000_000, 1_000_000, 16_000_000),
}
SMALL_SHAPE = Shape(20_000, 2_000, 100_000)
EQUAL_NORM_SHAPE = Shape(20_000, 1_000_000, 1_000_000)


def rated_events(shape: Shape, rng: np.random.Generator) -> pa.Table:
    users, items = np.divmod(rng.permutation(_distinct_pairs(shape, rng))[: shape.events], shape.items)
    return pa.table(
        {
            "user_id": users,
            # Genres are runs of neighbouring items, which would flatter every cache if the ids showed it.
            "item_id": rng.permutation(shape.items)[items],
            "rating": _ratings(shape, users, items, rng),
            "timestamp": FIRST_TIMESTAMP + np.arange(len(users)) * SECONDS_A_YEAR // len(users),
        }
    )


def one_event_per_item(shape: Shape, rng: np.random.Generator) -> pa.Table:
    return pa.table({"user_id": rng.integers(shape.users, size=shape.items), "item_id": np.arange(shape.items)})


def _distinct_pairs(shape: Shape, rng: np.random.Generator) -> NDArray[np.int64]:
    """Pairs coded as user * items + item.

    Items lie along [0, 1), each as wide as it is popular, and a genre is an equal slice of that line. An event is
    a random point in one of the user's favourite genres or, when they are browsing, in any.
    """
    item_ends = np.cumsum(rng.lognormal(sigma=1.7, size=shape.items))
    item_ends /= item_ends[-1]
    activity = rng.gamma(1.1, size=shape.users)
    favourites = rng.integers(GENRES, size=(shape.users, FAVOURITE_GENRES))

    pairs = np.empty(0, dtype=np.int64)
    events_per_user = np.ones(shape.users, dtype=np.int64)
    while (missing := shape.events - len(pairs)) > 0:
        events_per_user += rng.multinomial(missing + shape.events // 50, activity / activity.sum())
        users = np.repeat(np.arange(shape.users), events_per_user)
        genres = favourites[users, rng.integers(FAVOURITE_GENRES, size=len(users))]
        browsing = rng.random(len(users)) < BROWSING_SHARE
        genres[browsing] = rng.integers(GENRES, size=browsing.sum())
        items = np.searchsorted(item_ends, (genres + rng.random(len(users))) / GENRES)
        pairs = np.sort(np.concatenate([pairs, users * shape.items + items]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        events_per_user[:] = 0
    return pairs


def _ratings(
    shape: Shape, users: NDArray[np.int64], items: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Whole stars from two biases, a low-rank taste and noise."""
    stars = rng.normal(3.6, 0.5, len(users))
    stars += rng.normal(0, 0.35, shape.users)[users] + rng.normal(0, 0.45, shape.items)[items]
    for _ in range(RATING_RANK):
        stars += 0.2 * rng.standard_normal(shape.users)[users] * rng.standard_normal(shape.items)[items]
    return np.asarray(np.rint(stars).clip(1, 5), dtype=np.float32)
