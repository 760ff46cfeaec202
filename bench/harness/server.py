"""Starting a server on loopback, and talking to it over one keep-alive connection."""

import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from harness.cores import pinned_to
from harness.process import Command, MeasurementError, announce, environment
from harness.settings import RESULTS

HOST = "127.0.0.1"
START_LIMIT_SECONDS = 180
REPLY_LIMIT_SECONDS = 30
STOP_LIMIT_SECONDS = 10
POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Reply:
    recommendations: list[dict[str, Any]]
    source: str
    seconds: float


@dataclass(frozen=True)
class Server:
    connection: http.client.HTTPConnection
    started_at: float

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.connection.port}"

    def ask(self, route: str, fields: Mapping[str, object]) -> Reply:
        body = json.dumps({**fields, "num_recommendations": RESULTS}).encode()
        start = time.perf_counter()
        self.connection.request("POST", route, body, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        content = response.read()
        seconds = time.perf_counter() - start
        if response.status != http.HTTPStatus.OK:
            raise MeasurementError(f"{route} {body.decode()} got {response.status}: {content.decode()}")
        reply = json.loads(content)
        return Reply(reply["recommendations"], reply["source"], seconds)


@contextmanager
def serving(command: Command, cores: Sequence[int]) -> Iterator[Server]:
    """Run `command` with a free port appended, and stop it afterwards."""
    port = _free_port()
    words = announce([*command, port])
    connection = http.client.HTTPConnection(HOST, port, timeout=REPLY_LIMIT_SECONDS)
    with tempfile.TemporaryFile("w+") as log:
        with pinned_to(cores):
            started_at = time.perf_counter()
            process = subprocess.Popen(words, env=environment(), stdout=log, stderr=log)
        try:
            with closing(connection):
                while not _connect(connection):
                    if process.poll() is not None or time.perf_counter() - started_at > START_LIMIT_SECONDS:
                        log.seek(0)
                        raise MeasurementError(f"the server did not start:\n{log.read()}")
                    time.sleep(POLL_SECONDS)
                yield Server(connection, started_at)
        finally:
            _stop(process)


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _connect(connection: http.client.HTTPConnection) -> bool:
    try:
        connection.connect()
    except ConnectionRefusedError:
        return False
    return True


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
