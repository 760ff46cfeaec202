"""Events mean on Spark what they mean in a file, though no executor sees them all."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from .twins import Twins, manifest, table

START = datetime(2024, 3, 1, tzinfo=UTC)


def ids(version: Path, side: str) -> list[object]:
    return table(version, f"{side}_factors")["id"].to_pylist()


def test_a_shops_log_is_tuned_and_read_as_a_file_is(twins: Twins, tmp_path: Path) -> None:
    draw = random.Random(1)
    rows = [
        {
            "Customer ID": f"{user:03}",
            "item.id": str(user % 4 * 10 + draw.randrange(14)),
            "Quantity": draw.choice([1, 1, 2, 5, -1, None]),
            "event": draw.choice(["view", "View", "cart"]),
            "timestamp": START + timedelta(hours=row),
            "details": [{"size": row}],
        }
        for row, user in enumerate(draw.choices(range(200), k=4000))
    ]
    # Each of these is in one partition and one shard only.
    rows[5] |= {"item.id": "gift card", "Quantity": 1}
    rows[6] |= {"timestamp": datetime(2099, 1, 1, tzinfo=UTC), "Quantity": 1}
    rows[-1] |= {"event": "purchase", "Quantity": 1}
    rows[-2] |= {"Customer ID": None}
    rows[-3] |= {"timestamp": None, "Quantity": 1}
    catalog = tmp_path / "items.csv"
    catalog.write_text("id,price\n" + "".join(f"{item},{item}.5\n" for item in range(50)))

    flags = (f"--catalog={catalog}", "--event-weight=purchase=7", "--iterations=2")
    version = twins.train_alike(pa.Table.from_pylist(rows), *flags, partitions=3)
    assert manifest(version)["quality"]["model"]["ndcg"] > 0
    assert manifest(version)["settings"]["event_weights"].keys() == {"view", "cart", "purchase"}
    assert "007" in ids(version, "user")
    assert twins.on_spark.run("recommend", "--user=007") == twins.local.run("recommend", "--user=007")


def test_explicit_nonnegative_ratings_with_long_ids_and_earlier_settings(twins: Twins, tmp_path: Path) -> None:
    draw = random.Random(2)
    pairs = [(2**63 - 1 - user, 2**40 + item) for user in range(60) for item in draw.sample(range(30), 8)]
    # The first partition fits the scale 1..5. The second does not, and rates every pair again.
    rows = [
        {"user_id": user, "item_id": item, "rating": float(draw.randint(1, highest))}
        for highest in (5, 10)
        for user, item in pairs
    ]
    events = pa.Table.from_pylist(rows)
    settings = manifest(twins.train_locally(events, "--explicit", "--nonnegative", "--plain"))["settings"]
    params = tmp_path / "params.json"
    params.write_text(json.dumps(settings | {"plain": False, "item_prior": True, "factors": 3, "iterations": 2}))

    version = twins.train_alike(events, f"--params={params}")
    assert manifest(version)["calibration"]["rating_scale"] == {"lowest": 1, "highest": 10}
    assert sorted(table(version, "histories")["total"].to_pylist()) == sorted(row["rating"] for row in rows[480:])
    assert ids(version, "user")[-1] == 2**63 - 1
    assert min(min(vector) for vector in table(version, "item_factors")["features"].to_pylist()) >= 0


def test_live_events_count_once_and_deleted_users_stay_deleted(twins: Twins) -> None:
    # So few users that one shard has live events alone.
    pairs = [(1, 10), (1, 11), (2, 10), (2, 12), (3, 11), (3, 13)]
    rows = [{"user_id": user, "item_id": item, "timestamp": START + timedelta(days=item)} for user, item in pairs]
    events, flags = pa.Table.from_pylist(rows), ("--factors=2", "--iterations=1")
    twins.train_locally(events, *flags)
    live = [
        {"user_id": 1, "item_id": 10, "timestamp": rows[0]["timestamp"].isoformat()},
        {"user_id": 2, "item_id": 11},
        *({"user_id": user, "item_id": 14, "event": "dislike" if user == 4 else "view"} for user in range(4, 9)),
    ]
    with twins.local.serve() as server:
        assert server.client.call("POST", "/events", {"events": live}).status < 300
        assert server.client.call("DELETE", "/users/3").status < 300

    version = twins.train_alike(events, *flags, partitions=4)
    assert ids(version, "user") == [1, 2, 4, 5, 6, 7, 8]
    assert ids(version, "item") == [10, 11, 12, 14]
    assert manifest(version)["absorbed"]["events"] == len(live) - 1
    assert table(version, "histories")["total"].to_pylist() == pytest.approx([1, 1, 1, 1, 1, -0.6, *[0.2] * 4])


def test_baskets_positions_and_logins(twins: Twins) -> None:
    draw = random.Random(3)
    rows = [
        {"user_id": user, "item_id": item, "position": basket, "order_id": f"o{basket}", "event": event}
        for basket, user in enumerate(draw.choices([*range(40), None, None, None], k=600))
        for item, event in zip(draw.sample(range(25), 3), ("purchase", "purchase", "view"), strict=True)
    ]
    events, flags = pa.Table.from_pylist(rows), ("--factors=2", "--iterations=1", "--force")
    twins.train_locally(events, *flags)
    with twins.local.serve() as server:
        for visitor in range(30, 40):
            assert server.client.call("POST", f"/users/{visitor - 30}/merge", {"from": visitor}).status == 200

    version = twins.train_alike(events, *flags, partitions=3)
    assert ids(version, "user") == list(range(30))
    assert manifest(version)["settings"]["together"]["by_baskets"]
    assert table(version, "anonymous_baskets").num_rows == 2 * manifest(version)["data"]["anonymous"] // 3 > 0
    assert table(version, "histories")["last_position"].null_count == 0


def test_the_embedding_of_a_put_item_reaches_the_version(twins: Twins, tmp_path: Path) -> None:
    catalog = tmp_path / "items.csv"
    catalog.write_text('id,embedding\n10,"[1,0]"\n11,"[1,0]"\n')
    events = pa.table({"user_id": [1, 1, 2, 2], "item_id": [10, 11, 10, 12]})
    flags = (f"--catalog={catalog}", "--factors=2", "--iterations=1")
    twins.train_locally(events, *flags)
    with twins.local.serve() as server:
        assert server.client.call("PUT", "/items/12", {"embedding": [0, 3]}).status == 200
    embeddings = table(twins.train_on_spark(events, *flags), "embeddings")
    assert embeddings["features"].to_pylist() == [[1, 0], [1, 0], [0, 1]]


def test_order_and_repeats_are_learned_as_on_one_machine(twins: Twins) -> None:
    draw = random.Random(4)
    rows = []
    for user in range(900):
        item = draw.randrange(30)
        for position in range(8):
            rows.append({"user_id": user, "item_id": item % 30, "position": position})
            item += draw.choice([0, 1, 1, 1, 2])

    version = twins.train_alike(pa.Table.from_pylist(rows), "--factors=4", "--iterations=2", partitions=3)
    assert manifest(version)["settings"]["sequence"]
    assert manifest(version)["settings"]["ranker"]["own"]
    assert table(version, "next_links").num_rows > 0
    question = ("recommend", "--history=3,4", "--include-seen")
    assert twins.on_spark.run(*question) == twins.local.run(*question)
