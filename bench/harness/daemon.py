"""A program that runs in the background and listens on loopback."""

import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from harness.process import MeasurementError

HOST = "127.0.0.1"
START_LIMIT_SECONDS = 180
STOP_LIMIT_SECONDS = 10
POLL_SECONDS = 0.002


class Daemon:
    """Stops at the end of a `with` block."""

    def __init__(self, words: Sequence[str], env: Mapping[str, str], stop_signal: int = signal.SIGTERM) -> None:
        self._stop_signal = stop_signal
        # A pipe that nobody reads would fill up and stall the program.
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.started_at = time.perf_counter()
        self.process = subprocess.Popen(words, env=env, stdout=self._log, stderr=self._log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._log.close()

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def wait_until(self, is_ready: Callable[[], bool], poll_seconds: float = POLL_SECONDS) -> None:
        while True:
            # Asked first, as the program may become ready and then end.
            has_ended = self.process.poll() is not None
            if is_ready():
                return
            if has_ended or time.perf_counter() - self.started_at > START_LIMIT_SECONDS:
                raise MeasurementError(f"the program did not become ready:\n{self.log()}")
            time.sleep(poll_seconds)

    def resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024

    def stop(self) -> None:
        self.process.send_signal(self._stop_signal)
        try:
            self.process.wait(STOP_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> bool:
        """Whether it was SIGKILL that ended the program."""
        self.process.kill()
        return self.process.wait() == -signal.SIGKILL


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
