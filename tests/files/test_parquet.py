"""Parquet as DuckDB, Spark, pandas and polars write it."""

import json
import math
import uuid
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest

from .folder import ITEMS, QUICK_FIT, Folder

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
SPARK_VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)


def embeddings(folder: Folder, column: object) -> dict[int, list[float]]:
    catalog = folder.parquet("catalog.parquet", {"item_id": ITEMS, "embedding": column})
    folder.train("events.csv", "--catalog", catalog, "--force")
    folder.run("export", "jsonl", "--what", "embeddings", "--out", "out.jsonl")
    rows = map(json.loads, (folder.path / "out.jsonl").read_text().splitlines())
    return {row["id"]: row["embedding"] for row in rows}


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.binary()], ids=str)
def test_uuids_keep_their_dashes(folder: Folder, kind: pa.DataType) -> None:
    # The bytes of the second are also UTF-8.
    ids = [uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6"), uuid.UUID(int=65)]
    column = pa.array([it.bytes for it in ids], kind)
    folder.train(folder.parquet("events.parquet", {"user_id": column, "item_id": column}))
    pairs = {(row["user_id"], row["item_id"]) for row in folder.rows("--all")}
    assert pairs == {(str(ids[0]), str(ids[1])), (str(ids[1]), str(ids[0]))}


def test_int96_times_do_not_wrap(folder: Folder) -> None:
    times = pa.array([datetime(9999, 12, 31), datetime(1600, 1, 1), None], pa.timestamp("us"))
    found = folder.field(times, use_deprecated_int96_timestamps=True, store_schema=False)
    assert found == ["9999-12-31T00:00:00Z", "1600-01-01T00:00:00Z", None]


def test_int96_times_are_found_after_and_inside_nested_columns(folder: Folder) -> None:
    end = datetime(9999, 12, 31)
    columns = {"item_id": ITEMS, "offer": [{"sizes": [1], "until": end}] * 3, "until": [end] * 3}
    catalog = folder.parquet("catalog.parquet", columns, use_deprecated_int96_timestamps=True, store_schema=False)
    folder.train("events.csv", "--catalog", catalog)
    item = folder.items()[0]
    assert item["until"] == json.loads(item["offer"])["until"] == "9999-12-31T00:00:00Z"


def test_a_struct_is_json_with_its_times_in_utc(folder: Folder) -> None:
    kind = pa.struct({"name": pa.string(), "since": pa.timestamp("us", "Europe/Paris")})
    found = folder.field(pa.array([{"name": 'a "b", c', "since": NOON}, {}, None], kind))
    due = [{"name": 'a "b", c', "since": "2026-03-04T12:00:00Z"}, {"name": None, "since": None}, None]
    assert [text and json.loads(text) for text in found] == due


def test_a_list_of_structs_has_json_members(folder: Folder) -> None:
    found = folder.field([[{"size": 38, "since": NOON}, {"size": 40, "since": None}], [], None])
    due = [{"size": 38, "since": "2026-03-04T12:00:00Z"}, {"size": 40, "since": None}]
    assert [json.loads(member) for member in found[0]] == due
    assert not any(found[1:])


def test_spark_vectors_are_embeddings_whether_dense_or_sparse(folder: Folder) -> None:
    dense = {"type": 1, "values": [0.6, 0.8] + [0.0] * 14}
    sparse = {"type": 0, "size": 16, "indices": [15], "values": [1.0]}
    found = embeddings(folder, pa.array([dense, sparse, None], SPARK_VECTOR))
    assert found == {1: pytest.approx(dense["values"], abs=0.01), 2: [0] * 15 + [1]}


@pytest.mark.parametrize("frequency", ["D", "W", "W-WED", "M", "Q", "Q-MAR", "Y", "Y-JUN", "h"])
def test_a_pandas_period_is_its_start(folder: Folder, frequency: str) -> None:
    periods = pd.PeriodIndex(["2026-03-04 10:00", "1969-02-03 00:00", None], freq=frequency)
    due = [f"{period.start_time.isoformat()}Z" for period in periods[:2]]
    assert folder.field(pa.array(pd.Series(periods))) == [*due, None]


def test_nan_is_a_missing_value(folder: Folder) -> None:
    assert folder.field(pa.array([1.5, math.nan, 3])) == [1.5, None, 3]
    assert embeddings(folder, [[1.0] * 16, [math.nan] * 16, [2.0] * 16]).keys() == {1, 3}

    columns = {"user_id": [1, 2, math.nan, 3], "item_id": [1, 2, 3, 3], "count": [1, 1, 1, math.nan]}
    data = folder.train(folder.parquet("events.parquet", columns), "--force")["data"]
    assert (data["events"], data["skipped"]) == (3, 1)


def test_ignored_columns_are_not_read(folder: Folder) -> None:
    damaged = pa.array([{"type": 0, "size": 2, "indices": [5], "values": [1.0]}] * 3, SPARK_VECTOR)
    columns = {"item_id": ITEMS, "damaged": damaged, "cost": [1, 2, 3], "price": [2, 3, 4]}
    source = ("events.csv", "--catalog", folder.parquet("catalog.parquet", columns))
    assert "column damaged" in folder.refusal("train", *source, *QUICK_FIT)
    assert "no column cots" in folder.refusal("train", *source, "--catalog-ignore", "damaged,cots", *QUICK_FIT)
    folder.train(*source, "--catalog-ignore", "damaged,cost")
    assert folder.items()[0].keys() & columns.keys() == {"item_id", "price"}


def test_structs_maps_and_one_list_of_structs_hold_columns(folder: Folder) -> None:
    items = [
        [{"item_id": 1, "quantity": 2}, {"item_id": 2, "quantity": None}],
        [],
        None,
        [{"item_id": 3, "quantity": 1}],
    ]
    columns = {
        "user": [{"id": user} for user in "abcd"],
        "items": items,
        "timestamp": [NOON] * 4,
        "context": pa.array([[("order_id", "7")]] * 4, pa.map_(pa.string(), pa.string())),
    }
    data = folder.train(folder.parquet("events.parquet", columns))["data"]
    found = {role: name for role, name in data["columns"].items() if name}
    assert found == {
        "user": "user.id",
        "item": "items.item_id",
        "value": "items.quantity",
        "time": "timestamp",
        "basket": "context.order_id",
    }
    assert (data["events"], data["skipped"], data["last_time"]) == (3, 2, "2026-03-04T12:00:00Z")


def test_brotli_is_named_with_a_way_out(folder: Folder) -> None:
    pd.DataFrame({"user_id": [1], "item_id": [2]}).to_parquet(folder.path / "events.parquet", compression="brotli")
    error = folder.refusal("train", "events.parquet")
    assert "Brotli" in error and "events.parquet | alsike train -" in error
