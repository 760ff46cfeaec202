"""Training on Spark to the loss that MLlib reaches on the same cluster, from the same cached DataFrame."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import DataFrame

import alsike_spark
from harness import mllib
from harness.equal_loss import TOLERANCE, Attempt, first_to_reach
from harness.lab import Lab
from harness.process import MeasurementError
from harness.report import AtLeast, Figure, Row, Unit
from harness.services.spark import Cluster, running_spark
from harness.settings import FACTORS

# Enough that MLlib keeps all its blocks in memory.
EXECUTOR_MEGABYTES = 4096


def rows(lab: Lab, data: str) -> Iterator[Row]:
    with running_spark(lab.alsike.threads, EXECUTOR_MEGABYTES) as cluster:
        events = cluster.session.read.parquet(str(lab.datasets.path(data))).select("user_id", "item_id").cache()
        events.count()
        peer_seconds, peer_loss = _fit_mllib(lab, data, cluster, events)
        iterations = _iterations_to_reach(lab, data, peer_loss)

        models, started = lab.new_path("models"), {}
        start = time.perf_counter()
        version = alsike_spark.train(
            events,
            models,
            arguments=mllib.same_flags(FACTORS, iterations),
            binary=lab.alsike.binary,
            on_job=lambda job: started.update({job: time.perf_counter()}),
        )
        end = time.perf_counter()
    loss = mllib.loss(models / version, lab.datasets.events(data))
    if loss > peer_loss * TOLERANCE:
        raise MeasurementError(f"on Spark the loss is {loss:.4f}, and MLlib's {peer_loss:.4f}")

    peer = Figure(peer_seconds, f"MLlib with OpenBLAS, {mllib.ITERATIONS} iterations, {peer_loss:.4f}")
    fitted = Figure(started["assemble"] - start, f"{iterations} iterations, {loss:.4f}")
    yield Row("On Spark, to factors of equal loss", Unit.SECONDS, fitted, peer, AtLeast(5))
    yield Row("The same, with our model directory written", Unit.SECONDS, Figure(end - start), peer, AtLeast(5))


def _fit_mllib(lab: Lab, data: str, cluster: Cluster, events: DataFrame) -> tuple[float, float]:
    print("fitting MLlib", file=sys.stderr, flush=True)
    start = time.perf_counter()
    model = mllib.fit(events, FACTORS)
    seconds = time.perf_counter() - start
    # Without the library, MLlib only logs a warning and does the arithmetic in Java.
    loaded = [Path(f"/proc/{executor}/maps").read_text() for executor in cluster.executor_ids()]
    if not loaded or not all("libopenblas" in files and "netlibblasjni" in files for files in loaded):
        raise MeasurementError("MLlib did not load a native BLAS; install libopenblas0")
    return seconds, mllib.loss(mllib.save_factors(model, lab.new_path("mllib")), lab.datasets.events(data))


def _iterations_to_reach(lab: Lab, data: str, peer_loss: float) -> int:
    """Found on one machine, which gives the same factors sooner."""

    def attempt_with(iterations: int) -> Attempt:
        model = lab.model(lab.datasets.path(data), *mllib.same_flags(FACTORS, iterations))
        return Attempt(model, iterations, mllib.loss(model.version, lab.datasets.events(data)))

    return first_to_reach(peer_loss, attempt_with).iterations
