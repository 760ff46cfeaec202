"""The loss of training on Spark, beside local training's and MLlib's."""

import os
import signal
import threading
from pathlib import Path

import pyarrow.parquet
import pytest
from pyspark.ml.recommendation import ALSModel

from harness import mllib
from harness.events import read_events
from harness.services.spark import Cluster

from .twins import EXECUTORS, FACTORS, ITERATIONS, Twins, assert_alike

FLAGS = mllib.same_flags(FACTORS, ITERATIONS)


def test_two_executors_reach_the_local_loss_which_is_below_mllibs(
    twins: Twins, ratings_file: Path, implicit_model: ALSModel, tmp_path: Path
) -> None:
    rows, events = pyarrow.parquet.read_table(ratings_file), read_events(ratings_file)
    local, on_spark = twins.train_locally(rows, *FLAGS), twins.train_on_spark(rows, *FLAGS)
    theirs = mllib.save_factors(implicit_model, tmp_path / "mllib")
    losses = [mllib.loss(factors, events) for factors in (local, on_spark, theirs)]
    print("local, on Spark and MLlib:", losses)
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert max(losses[:2]) <= losses[2]
    assert_alike(local, on_spark)
    assert twins.on_spark.versions() == {on_spark.name: True}
    assert sorted(path.name for path in on_spark.parent.iterdir()) == [on_spark.name, "CURRENT"]


def test_killing_an_executor_midway_changes_nothing(twins: Twins, cluster: Cluster, ratings_file: Path) -> None:
    victim, jobs = cluster.executor_ids()[0], []
    # A moment later, so that it dies with a task under way.
    kill = threading.Timer(0.1, os.kill, (victim, signal.SIGKILL))

    def on_job(job: str) -> None:
        jobs.append(job)
        if job == "solve_users" and jobs.count(job) == 2:
            kill.start()
        if job == "solve_users" and jobs.count(job) == 3:
            kill.join()

    rows, events = pyarrow.parquet.read_table(ratings_file), read_events(ratings_file)
    local, on_spark = twins.train_locally(rows, *FLAGS), twins.train_on_spark(rows, *FLAGS, on_job=on_job)
    assert victim not in cluster.executor_ids()
    assert mllib.loss(on_spark, events) == pytest.approx(mllib.loss(local, events), rel=1e-3)
    assert_alike(local, on_spark)
    cluster.wait_for_executors(EXECUTORS)
