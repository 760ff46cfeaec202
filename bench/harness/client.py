"""JSON over one keep-alive connection to loopback."""

import http.client
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from harness.daemon import HOST
from harness.process import MeasurementError
from harness.settings import RESULTS

REPLY_LIMIT_SECONDS = 30
# The server closes a connection that has been idle a little longer.
IDLE_LIMIT_SECONDS = 10


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str
    seconds: float

    def json(self) -> Any:  # noqa: ANN401
        if self.status != http.HTTPStatus.OK:
            raise MeasurementError(f"a request got {self.status}: {self.text}")
        return json.loads(self.text)


@dataclass(frozen=True)
class Reply:
    recommendations: list[dict[str, Any]]
    source: str
    seconds: float


class Client:
    """For one thread."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=REPLY_LIMIT_SECONDS)
        self._last_used = time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, method: str, route: str, body: Mapping[str, object] | bytes | None = None) -> Response:
        content = json.dumps(body).encode() if isinstance(body, Mapping) else body
        start = time.perf_counter()
        if start - self._last_used > IDLE_LIMIT_SECONDS:
            self._connection.close()
        self._connection.request(method, route, content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        text = response.read()
        self._last_used = time.perf_counter()
        return Response(response.status, response.headers, text.decode(), self._last_used - start)

    def ask(self, route: str, fields: Mapping[str, object]) -> Reply:
        response = self.call("POST", route, {**fields, "num_recommendations": RESULTS})
        reply = response.json()
        return Reply(reply["recommendations"], reply["source"], response.seconds)
