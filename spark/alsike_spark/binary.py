"""Finding the alsike binary, getting it to the executors, and passing on what it says when it fails."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pyspark import SparkContext, SparkFiles, TaskContext, cloudpickle

# An executor's exception reaches the driver as text, among pages of stack traces.
_MESSAGE = re.compile(r"<alsike>(?!\{)(.*?)</alsike>", re.DOTALL)


class AlsikeError(Exception):
    """alsike refused the input or the settings, or failed."""


def carry_to_executors(module: str) -> None:
    """Sends a module's code along with each task, so that executors need not have this package."""
    cloudpickle.register_pickle_by_value(sys.modules[module])  # type: ignore[no-untyped-call]


carry_to_executors(__name__)


def find_binary(given: str | os.PathLike[str] | None) -> Path:
    name = os.fspath(given or os.environ.get("ALSIKE_BINARY") or "alsike")
    found = shutil.which(name)
    if found is None:
        raise AlsikeError(f"{name} is not a program here; put alsike on the PATH, or name it with ALSIKE_BINARY")
    return Path(found).resolve()


@dataclass(frozen=True)
class Shipped:
    """The driver's binary, as Spark has copied it to every executor."""

    name: str

    @classmethod
    def of(cls, binary: Path, context: SparkContext) -> "Shipped":
        if not any(file.endswith(f"/{binary.name}") for file in context.listFiles):
            context.addFile(binary.as_uri())
        return cls(binary.name)

    @contextmanager
    def running(self, arguments: Sequence[str], file: Path | None = None) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Gives the standard input and output of a process on this executor, which must succeed.

        `file` is one more argument. It goes by its bare name, so that errors show no temporary folder.
        """
        command = [str(Path(SparkFiles.get(self.name)).resolve()), *arguments, *([file.name] if file else [])]
        folder = file.parent if file else None
        with tempfile.TemporaryFile() as log:
            process = start(command, log, folder)
            with ended(process) as pipes:
                yield pipes
            if process.returncode != 0:
                log.seek(0)
                raise refusal(failure(process, log.read().decode(errors="replace")))


def refusal(message: str) -> Exception:
    """For a task to raise, so that `plain_errors` finds the message."""
    return RuntimeError(f"<alsike>{message}</alsike>")


def start(command: Sequence[str], log: IO[bytes], folder: Path | None = None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)


@contextmanager
def ended(process: subprocess.Popen[bytes]) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Waits for the process after the block. If it hangs up early, its status and its own words say why."""
    assert process.stdin is not None and process.stdout is not None
    with suppress(BrokenPipeError), process:
        try:
            yield process.stdin, process.stdout
        except (BrokenPipeError, EOFError):
            if process.wait() == 0:
                raise AlsikeError("alsike hung up early; is it of the same release as this package?") from None


def failure(process: subprocess.Popen[bytes], log: str) -> str:
    _, said, message = f"\n{log}".rpartition("\nerror: ")
    return message.strip() if said else f"alsike ended with status {process.returncode}: {log[-2000:].strip()}"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raises what alsike said on an executor in place of Spark's account of the failed job."""
    try:
        yield
    except Exception as error:
        if found := _MESSAGE.search(str(error)):
            raise AlsikeError(found[1]) from None
        raise


def task_slots(context: SparkContext) -> int:
    """How many tasks can run at once."""
    return max(1, context.defaultParallelism // int(context.getConf().get("spark.task.cpus") or 1))


def task_context() -> TaskContext:
    context = TaskContext.get()
    assert context is not None, "this runs in a task"
    return context
