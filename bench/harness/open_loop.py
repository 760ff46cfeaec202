"""Requests sent by the clock. wrk waits for replies, so it cannot offer more than a server takes."""

import json
import re
import selectors
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from harness.daemon import HOST
from harness.process import MeasurementError

# Under the usual limit of 1,024 open files.
MAX_CONNECTIONS = 960
HEAD = re.compile(rb"HTTP/1\.1 (\d+) .*?content-length: (\d+).*?\r\n\r\n", re.DOTALL | re.IGNORECASE)


def encode(method: str, route: str, fields: Mapping[str, object] | None = None) -> bytes:
    body = "" if fields is None else json.dumps(fields)
    head = f"{method} {route} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


@dataclass(frozen=True)
class Answer:
    status: int
    seconds: float


@dataclass
class _Exchange:
    answers: list[Answer]
    started_at: float
    keep_alive: bool
    received: bytearray = field(default_factory=bytearray)


class Connections:
    """As many as it takes for no request to wait for another's reply."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._busy = selectors.DefaultSelector()
        self._idle: list[socket.socket] = []
        self._opened: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._busy.close()
        for connection in self._opened:
            connection.close()

    @property
    def waiting(self) -> int:
        return len(self._busy.get_map())

    def has_room(self) -> bool:
        return self.waiting < MAX_CONNECTIONS

    def send(self, request: bytes, answers: list[Answer], keep_alive: bool = True) -> None:
        """`receive` adds the reply to `answers`."""
        exchange = _Exchange(answers, time.perf_counter(), keep_alive)
        if keep_alive and self._idle:
            connection = self._idle.pop()
        else:
            connection = socket.create_connection((HOST, self._port), timeout=10)
            self._opened.append(connection)
        connection.sendall(request)
        self._busy.register(connection, selectors.EVENT_READ, (connection, exchange))

    def receive(self, seconds: float) -> None:
        for key, _ in self._busy.select(seconds):
            connection, exchange = key.data
            if not (piece := connection.recv(1 << 17)):
                raise MeasurementError("the server closed a connection without a reply")
            exchange.received += piece
            head = HEAD.match(exchange.received)
            if head and len(exchange.received) >= head.end() + int(head[2]):
                exchange.answers.append(Answer(int(head[1]), time.perf_counter() - exchange.started_at))
                self._busy.unregister(connection)
                if exchange.keep_alive:
                    self._idle.append(connection)
                else:
                    connection.close()
