"""The same training on one machine and on Spark, each into a model directory of its own."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from pyspark.sql import SparkSession

import alsike_spark
from harness.deployment import Deployment

EXECUTORS = 2
FACTORS = 8
ITERATIONS = 4


def manifest(version: Path) -> Any:  # noqa: ANN401
    return json.loads((version / "manifest.json").read_text())


def table(version: Path, name: str) -> pa.Table:
    return pyarrow.parquet.read_table(version / f"{name}.parquet")


def scores(version: Path) -> np.ndarray:
    """Of every pair. Unlike the factors, these do not depend on the basis."""
    users, items = table(version, "user_factors"), table(version, "item_factors")
    products = np.array(users["features"].to_pylist()) @ np.array(items["features"].to_pylist()).T
    if "bias" in users.column_names:
        products += np.add.outer(users["bias"].to_numpy(), items["bias"].to_numpy())
    return products


class Twins:
    def __init__(self, binary: Path, spark: SparkSession, folder: Path) -> None:
        self._spark, self._folder = spark, folder
        self.local = Deployment(binary, folder / "local", folder / "state.db")
        self.on_spark = Deployment(binary, folder / "on spark", folder / "state.db")

    def train_locally(self, events: pa.Table, *flags: str) -> Path:
        pyarrow.parquet.write_table(events, self._folder / "events.parquet")
        return Path(self.local.models, self.local.run("train", self._folder / "events.parquet", *flags).strip())

    def train_on_spark(
        self, events: pa.Table, *flags: str, partitions: int | None = None, on_job: Callable[[str], None] | None = None
    ) -> Path:
        """Each executor starts with one half of the rows."""
        binary, models, state = self.on_spark.binary, self.on_spark.models, self.on_spark.state
        frame = self._spark.createDataFrame(events)
        version = alsike_spark.train(
            frame, models, arguments=flags, binary=binary, state=state, partitions=partitions, on_job=on_job
        )
        return Path(models, version)

    def train_alike(self, events: pa.Table, *flags: str, partitions: int | None = None) -> Path:
        """Checks that both give one model, and gives Spark's version."""
        expected, found = self.train_locally(events, *flags), self.train_on_spark(events, *flags, partitions=partitions)
        assert_alike(expected, found)
        return found


def assert_alike(expected: Path, found: Path) -> None:
    ours, theirs = manifest(expected), manifest(found)
    for part in ("settings", "users", "items", "pairs", "fields", "item_id_type"):
        assert theirs[part] == ours[part], part
    if ours["quality"]:
        assert theirs["quality"]["model"]["ndcg"] == pytest.approx(ours["quality"]["model"]["ndcg"], abs=1e-12)
    assert theirs["data"] | {"files": 1} == ours["data"]
    assert theirs["absorbed"] | {"files_read": 0} == ours["absorbed"] | {"files_read": 0}
    for name, value in ours["calibration"].items():
        assert theirs["calibration"][name] == (pytest.approx(value) if isinstance(value, float) else value), name
    assert theirs["files"].keys() == ours["files"].keys()
    exact = {"histories", "repeats", "anonymous_baskets", "item_weights", "neighbours", "catalog"}
    for name in exact & {Path(file).stem for file in ours["files"]}:
        assert table(found, name).equals(table(expected, name)), name
    for name in ("user_factors", "item_factors"):
        assert table(found, name)["id"].equals(table(expected, name)["id"]), name
    np.testing.assert_allclose(scores(found), scores(expected), atol=1e-4)
