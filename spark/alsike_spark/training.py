"""`alsike train` on a DataFrame."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from pyspark.sql import DataFrame

from alsike_spark.binary import AlsikeError, Shipped, ended, failure, find_binary, plain_errors, start, task_slots
from alsike_spark.jobs import Jobs
from alsike_spark.sample import write_sample
from alsike_spark.tasks import Worker, receive, send_series

Flag = str | float | bool | os.PathLike[str] | Mapping[str, float] | None

# At most 17 bytes each and their ids, far below the 2 GB that the JVM allows an array.
_EVENTS_A_PARTITION = 25_000_000
_SAMPLE_FILE = "the input"


def train(
    events: DataFrame,
    models: str | os.PathLike[str] | None = None,
    *,
    arguments: Sequence[str] = (),
    partitions: int | None = None,
    binary: str | os.PathLike[str] | None = None,
    on_job: Callable[[str], object] | None = None,
    **flags: Flag,
) -> str:
    """Trains a version, puts it in service and returns its name.

    `models` is `s3://` or a folder that the driver and the executors all mount. `flags` are those of `alsike train`,
    such as `plain=True, reg_scaling="count", event_weight={"purchase": 5}`; `arguments` are more, as they are typed.
    `partitions` is by default one for each task that can run at once, or for each 25 million rows if that is more.
    `on_job` is told the name of each Spark job before it starts.
    """
    if partitions is not None and partitions < 1:
        raise AlsikeError(f"partitions must be at least 1, not {partitions}")
    program, context = find_binary(binary), events.sparkSession.sparkContext
    with ExitStack() as cleanup, plain_errors():
        sample = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), _SAMPLE_FILE)
        write_sample(events, sample)
        command = [str(program), "worker", "drive", str(sample), *_typed({"models": models, **flags}), *arguments]
        reader, writer = os.pipe()
        log = cleanup.enter_context(ThreadPoolExecutor(1)).submit(_relay, reader, f"{sample.parent}{os.sep}")
        with os.fdopen(writer, "wb") as stderr:
            process = start(command, stderr)

        def start_jobs() -> Jobs:
            parts = partitions or max(task_slots(context), -(-events.count() // _EVENTS_A_PARTITION))
            return Jobs(events, Worker(Shipped.of(program, context), parts), cleanup)

        version = ""
        with ended(process) as (into, out):
            version = _answer(into, out, start_jobs, on_job)
        if process.returncode != 0:
            raise AlsikeError(failure(process, log.result()))
        return version


def _answer(
    into: IO[bytes], out: IO[bytes], start_jobs: Callable[[], Jobs], on_job: Callable[[str], object] | None
) -> str:
    """Runs each job that alsike asks for. None starts before it has checked the flags and the columns."""
    jobs = None
    while line := out.readline():
        request, (_, shared) = json.loads(line), receive(out)
        if request["job"] == "finish":
            return str(request["version"])
        if on_job:
            on_job(request["job"])
        jobs = jobs or start_jobs()
        send_series(into, jobs.run(request, shared))
    raise EOFError


def _relay(descriptor: int, scratch: str) -> str:
    """Shows progress through Python's own stream, as a notebook needs it, and keeps an error for the exception."""
    log = ""
    with os.fdopen(descriptor, errors="replace") as lines:
        for line in lines:
            log += line.replace(scratch, "")
            if "\nerror: " not in f"\n{log}":
                sys.stderr.write(line)
    return log


def _typed(flags: Mapping[str, Flag]) -> Iterator[str]:
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            yield from (f"{flag}={key}={number}" for key, number in value.items())
        elif value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"
