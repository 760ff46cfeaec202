"""Training as a scheduled job: from spark-submit, into a bucket, and when something is wrong."""

import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import DataFrame, SparkSession

import alsike_spark
from alsike_spark import AlsikeError
from harness.deployment import Deployment
from harness.services.s3 import running_s3
from harness.services.spark import spark_environment

from . import REPOSITORY
from .twins import Twins, manifest

QUICK = ("--plain", "--factors=2", "--iterations=1")
EVENTS = pa.table({"user_id": [1, 1, 2, 2, 3], "item_id": [1, 2, 2, 3, 1], "count": ["1", "2", "3", "4", "5"]})


def test_spark_submit_trains_on_a_query(binary: Path, ratings_file: Path, tmp_path: Path) -> None:
    variables = spark_environment() | {"ALSIKE_BINARY": str(binary)}
    submit = [f"{variables['SPARK_HOME']}/bin/spark-submit", "--master=local[1]", "--conf=spark.ui.enabled=false"]
    query = f"SELECT concat('u', user_id) AS shopper, item_id FROM parquet.`{ratings_file}`"
    flags = ["--sql", query, "--where", "item_id % 2 = 0", "--user-column", "shopper", *QUICK]
    command = [*submit, REPOSITORY / "spark/submit.py", *flags]
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stdout + result.stderr
    version = (tmp_path / "models/CURRENT").read_text().strip()
    assert version in result.stdout.splitlines()
    assert 0 < manifest(tmp_path / "models" / version)["items"] <= 200


def test_a_version_goes_to_a_bucket(
    binary: Path, spark: SparkSession, ratings: DataFrame, monkeypatch: pytest.MonkeyPatch
) -> None:
    with running_s3() as bucket:
        for name, value in bucket.variables.items():
            monkeypatch.setenv(name, value)
            # What spark.executorEnv does for a cluster that has yet to start.
            monkeypatch.setitem(spark.sparkContext.environment, name, value)
        deployment = Deployment(binary, bucket.url("models"), variables=bucket.variables)
        version = alsike_spark.train(ratings, deployment.models, binary=binary, plain=True, factors=2, iterations=1)
        assert deployment.versions() == {version: True}
        assert "personal" in deployment.run("recommend", "--user", ratings.first().user_id)


@pytest.mark.parametrize(
    ("events", "flag", "message"),
    [
        (EVENTS.rename_columns(["user_id", "thing", "count"]), "--plain", "^the input has no item column.* thing$"),
        (EVENTS, "--factors=0", "factors must be between"),
        (EVENTS, "--ranks=3", "unexpected argument '--ranks'"),
        (EVENTS, "--where=count > 1", "filter the DataFrame"),
    ],
)
def test_bad_flags_and_columns_fail_before_any_job(twins: Twins, events: pa.Table, flag: str, message: str) -> None:
    with pytest.raises(AlsikeError, match=message):
        twins.train_on_spark(events, flag, on_job=pytest.fail)


def test_bad_input_leaves_the_version_in_service(twins: Twins, spark: SparkSession) -> None:
    twins.on_spark, cached = twins.local, spark.sparkContext._jsc.getPersistentRDDs().size()
    good = twins.train_locally(EVENTS, *QUICK)
    with pytest.raises(AlsikeError, match=r"^partition \d, row \d, column count: `lots` is not a number"):
        twins.train_on_spark(EVENTS.set_column(2, "count", [["1", "2", "3", "4", "lots"]]), *QUICK)
    with pytest.raises(AlsikeError, match=r"^the input has no rows of events$"):
        twins.train_on_spark(EVENTS.slice(0, 0), *QUICK)
    assert twins.local.versions() == {good.name: True}

    with pytest.raises(AlsikeError, match=r"kept but not put in service.*less than half"):
        twins.train_on_spark(EVENTS.slice(0, 2), *QUICK, partitions=1)
    assert list(twins.local.versions().values()) == [False, True]
    assert spark.sparkContext._jsc.getPersistentRDDs().size() <= cached


def test_a_folder_that_executors_cannot_see_is_refused_at_once(twins: Twins) -> None:
    jobs = []

    def unshare(job: str) -> None:
        jobs.append(job)
        for marker in Path(twins.on_spark.models).glob(".spark-*"):
            marker.unlink()

    with pytest.raises(AlsikeError, match=r"an executor cannot see .*on spark; use s3://"):
        twins.train_on_spark(EVENTS, *QUICK, on_job=unshare)
    assert jobs == ["read"]
