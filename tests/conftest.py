"""Fixtures that run the real binary: the one named by ALSIKE_BINARY, or else the release build."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import pytest

Argument = str | int | Path
Variables = Mapping[str, str] | None

RUN_SECONDS = 300
START_SECONDS = 60
STOP_SECONDS = 10


@dataclass
class Server:
    """Stops at the end of a `with` block, or else of the session."""

    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop(self.process)


class Run(Protocol):
    def __call__(
        self, *args: Argument, env: Variables = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]: ...


class Start(Protocol):
    def __call__(self, *args: Argument, env: Variables = None) -> Server: ...


class Serve(Protocol):
    def __call__(self, models_dir: Path, *flags: Argument, env: Variables = None) -> Server: ...


def environment(extra: Variables) -> dict[str, str]:
    """Leaves out the developer's own ALSIKE_ variables, which would act as flags."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ALSIKE_")}
    return {**inherited, **(extra or {})}


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def wait_for_address(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while not (found := re.search(r"listening on (http://\S+)\s", log.read_text(errors="replace"))):
        if process.poll() is not None or time.monotonic() > deadline:
            pytest.fail(f"the server did not start:\n{log.read_text()}")
        time.sleep(0.02)
    return found[1]


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("ALSIKE_BINARY", Path(__file__).parent.parent / "target/release/alsike"))
    if not path.is_file():
        pytest.fail(f"{path} does not exist; run `cargo build --release` or set ALSIKE_BINARY")
    return path.resolve()


@pytest.fixture(scope="session")
def run(binary: Path) -> Run:
    """Runs a command to its end. Unless `check` is false, it must succeed."""

    def run(*args: Argument, env: Variables = None, check: bool = True) -> subprocess.CompletedProcess[str]:
        command = [str(binary), *map(str, args)]
        result = subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=RUN_SECONDS)
        assert result.returncode == 0 or not check, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def start(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Start]:
    """Starts a command that listens, such as `demo`, on a free port."""
    with ExitStack() as cleanup:

        def start(*args: Argument, env: Variables = None) -> Server:
            # A pipe that nobody reads would fill up and stall the server.
            log = tmp_path_factory.mktemp("server") / "stderr.log"
            with log.open("wb") as stderr:
                command = [str(binary), *map(str, args), "--port", "0"]
                process = subprocess.Popen(command, env=environment(env), stdout=subprocess.DEVNULL, stderr=stderr)
            cleanup.callback(stop, process)
            return Server(wait_for_address(process, log), process, log)

        yield start


@pytest.fixture(scope="session")
def serve(start: Start) -> Serve:
    def serve(models_dir: Path, *flags: Argument, env: Variables = None) -> Server:
        return start("serve", "--models", models_dir, *flags, env=env)

    return serve
