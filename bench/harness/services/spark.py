"""A Spark cluster on loopback, whose executors are processes of their own."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pyspark
from pyspark import SparkContext
from pyspark.sql import SparkSession

from harness.daemon import HOST, eventually
from harness.process import MeasurementError, environment

START_SECONDS = 120


def spark_environment() -> dict[str, str]:
    home = Path(pyspark.__file__).parent
    scala = next(home.glob("jars/spark-core_*.jar")).name.removeprefix("spark-core_").split("-")[0]
    variables = {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": scala, "SPARK_LOCAL_IP": HOST}
    return environment(variables | {"PYSPARK_PYTHON": sys.executable})


@dataclass(frozen=True)
class Cluster:
    session: SparkSession
    driver_id: int

    def executor_ids(self) -> list[int]:
        """Process ids. A local cluster's executors are children of its driver."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_child = f"\nPPid:\t{self.driver_id}\n" in (process / "status").read_text()
                if is_child and b"CoarseGrainedExecutorBackend" in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    def wait_for_executors(self, count: int) -> None:
        tracker = self.session.sparkContext._jsc.sc().statusTracker()
        # The driver is in that list too.
        if not eventually(lambda: len(tracker.getExecutorInfos()) > count, START_SECONDS):
            raise MeasurementError(f"Spark did not start {count} executors")


@contextmanager
def running_spark(executors: int, megabytes: int) -> Iterator[Cluster]:
    """Each executor has one core."""
    with tempfile.TemporaryDirectory(prefix="alsike-spark-") as folder:
        settings = {
            "spark.master": f"local-cluster[{executors},1,{megabytes}]",
            "spark.driver.memory": f"{megabytes}m",
            "spark.executor.memory": f"{megabytes}m",
            "spark.driver.host": HOST,
            "spark.local.dir": folder,
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.sql.shuffle.partitions": str(executors),
            "spark.sql.session.timeZone": "UTC",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        with mock.patch.dict(os.environ, spark_environment(), clear=True):
            session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        driver = SparkContext._gateway.proc  # type: ignore[union-attr]
        # No setting moves this folder, where each executor keeps its copy of alsike.
        work = Path(pyspark.__file__).with_name("work") / session.sparkContext.applicationId
        try:
            cluster = Cluster(session, driver.pid)
            cluster.wait_for_executors(executors)
            yield cluster
        finally:
            session.stop()
            # The JVM ends when its input does.
            driver.communicate()
            SparkContext._gateway = SparkContext._jvm = None
            shutil.rmtree(work, ignore_errors=True)
