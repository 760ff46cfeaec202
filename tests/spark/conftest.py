"""One cluster for all tests, and one log with the model that MLlib makes of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from pyspark.ml.recommendation import ALSModel
from pyspark.sql import DataFrame, SparkSession

from harness import mllib, synthetic
from harness.services.spark import Cluster, running_spark

from .twins import EXECUTORS, FACTORS, ITERATIONS, Twins


@pytest.fixture(scope="package")
def cluster() -> Iterator[Cluster]:
    with running_spark(EXECUTORS, 2048) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def spark(cluster: Cluster) -> SparkSession:
    return cluster.session


@pytest.fixture(scope="package")
def ratings_file(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("data") / "ratings.parquet"
    table = synthetic.rated_events(synthetic.Shape(users=1500, items=400, events=40_000), np.random.default_rng(1))
    pyarrow.parquet.write_table(table, path, row_group_size=10_000)
    return path


@pytest.fixture(scope="package")
def ratings(spark: SparkSession, ratings_file: Path) -> DataFrame:
    return spark.read.parquet(str(ratings_file))


@pytest.fixture(scope="package")
def implicit_model(ratings: DataFrame) -> ALSModel:
    return mllib.fit(ratings, FACTORS, ITERATIONS)


@pytest.fixture
def twins(binary: Path, spark: SparkSession, tmp_path: Path) -> Twins:
    return Twins(binary, spark, tmp_path)
