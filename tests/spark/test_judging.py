"""Columns are judged, and nonsense is refused, on Spark as in a file."""

import pyarrow as pa
import pytest

from alsike_spark import AlsikeError

from .twins import Twins, manifest

FLAGS = ("--factors=2", "--iterations=1")
PAIRS = [(100 + row // 5, 500 + (row // 5 * 7 + row % 5 * 3) % 17) for row in range(150)]


def test_an_array_is_unnested_and_an_unset_quantity_counts(twins: Twins) -> None:
    # Only the second partition shows that a purchase's 0 is a quantity, and the first has no `like` at all.
    rows = [
        {
            "user": {"id": user},
            "event": "purchase" if row < 75 or row % 2 else "like",
            "items": [{"item_id": item + more, "quantity": row % 2 if row >= 75 else 0} for more in (0, 100)],
        }
        for row, (user, item) in enumerate(PAIRS)
    ]
    data = manifest(twins.train_alike(pa.Table.from_pylist(rows), *FLAGS))["data"]
    assert (data["events"], data["columns"]["item"], data["columns"]["value"]) == (
        300,
        "items.item_id",
        "items.quantity",
    )


def test_a_label_holds_ratings_and_one_for_unrated_is_asked_about(twins: Twins) -> None:
    rows = [{"user": user, "item": item, "label": [5, 4, 0, 3, 0][row % 5]} for row, (user, item) in enumerate(PAIRS)]
    events = pa.Table.from_pylist(rows)
    with pytest.raises(AlsikeError, match=r"60 of 150 ratings that are 0.*--unrated 0 --rating-scale 1\.\.5"):
        twins.train_on_spark(events, *FLAGS)
    version = twins.train_alike(events, *FLAGS, "--unrated=0", "--rating-scale=1..5")
    assert manifest(version)["calibration"]["values"] == "ratings"


@pytest.mark.parametrize(
    ("column", "cells", "words"),
    [
        ("item", [f"2026-03-{1 + row % 28:02}" for row in range(150)], "dates as its items"),
        ("user", list(range(150)), "all occur once.*--user-column anonymous_id"),
        ("user", [None if row % 4 else row for row in range(150)], "blank user; pass --user-column anonymous_id"),
        ("time", [row % 5 for row in range(150)], "1970"),
        ("rating", [5 if row % 15 == 0 else 1 for row in range(150)], "all but 10 of 150 are dislikes"),
    ],
)
def test_nonsense_is_refused(twins: Twins, column: str, cells: list[object], words: str) -> None:
    users, items = (list(ids) for ids in zip(*PAIRS, strict=True))
    events = pa.table({"user": users, "anonymous_id": users, "item": items, column: cells})
    with pytest.raises(AlsikeError, match=words):
        twins.train_on_spark(events, *FLAGS)
