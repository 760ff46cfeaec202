"""JSON over HTTP, with retries that cannot do anything twice."""

import http.client
import json
import os
import random
import selectors
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from alsike import _native
from alsike.errors import InputError, ServiceError

_FIRST_WAIT_SECONDS = 0.2
_MOST_WAIT_SECONDS = 30.0
# A server or a proxy may close an idle connection just as it is used again.
_MOST_IDLE_SECONDS = 4.0
_TRANSIENT = (408, 429, 502, 503, 504)


class RejectedError(ServiceError, InputError):
    """The server found a request invalid, as a `Model` would have."""


@dataclass
class _Failure(Exception):
    error: ServiceError
    is_transient: bool
    # Whether the server may have acted on the request.
    may_have_run: bool
    wait_seconds: float = 0.0


def segment(name: object) -> str:
    """A name or an id as one part of a path."""
    text = str(json.loads(_native.to_json("an id", name)))
    # Proxies resolve these as folders however they are escaped, which would lead to another route.
    if name is None or text in ("", ".", ".."):
        raise InputError(f"{name!r} cannot be a name or an id in a URL")
    return quote(text, safe="")


class Transport:
    """Threads share a pool of connections. No redirect is followed, so the key goes to one host alone."""

    def __init__(self, url: str, key: str | None, timeout: float, retries: int, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        # Neither message repeats its argument, which may hold a secret.
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            raise InputError("url must be like http://127.0.0.1:8000, with no login or query; pass a key as key")
        key = key.strip() if key else None
        if key is not None and not (key.isascii() and key.isprintable()):
            raise InputError("key must be one line of ASCII")
        if timeout <= 0 or retries < 0:
            raise InputError("timeout must be above 0, and retries must be 0 or more")
        self._prefix = parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._address = (parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))
        self._tls = (tls or ssl.create_default_context()) if parts.scheme == "https" else None
        self._headers = {"Content-Type": "application/json", "User-Agent": f"alsike-python/{_native.VERSION}"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._timeout = timeout
        self._retries = retries
        self._idle: list[tuple[int, float, http.client.HTTPConnection]] = []
        self._lock = threading.Lock()

    def call(self, method: str, path: str, body: object = None, *, is_repeatable: bool = True) -> dict[str, Any]:
        """A request that is not repeatable is sent again only if the server cannot have acted on it."""
        data = body if body is None or isinstance(body, bytes) else _native.to_json("the request", body).encode()
        attempt = 0
        while True:
            try:
                return self._send(method, path, data)
            except _Failure as failure:
                is_safe = failure.is_transient and (is_repeatable or not failure.may_have_run)
                if not is_safe or attempt == self._retries or failure.wait_seconds > _MOST_WAIT_SECONDS:
                    raise failure.error from failure.__cause__
                backoff = min(_FIRST_WAIT_SECONDS * 2**attempt, _MOST_WAIT_SECONDS) * random.uniform(0.5, 1)
                time.sleep(max(backoff, failure.wait_seconds))
                attempt += 1

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[2].close()

    def _connection(self) -> http.client.HTTPConnection:
        with self._lock:
            while self._idle:
                process, since, connection = self._idle.pop()
                is_fresh = process == os.getpid() and time.monotonic() - since < _MOST_IDLE_SECONDS
                if is_fresh and not _has_ended(connection):
                    return connection
                connection.close()
        if self._tls is None:
            connection = http.client.HTTPConnection(*self._address, timeout=self._timeout)
        else:
            connection = http.client.HTTPSConnection(*self._address, timeout=self._timeout, context=self._tls)
        try:
            connection.connect()
        except OSError as cause:
            connection.close()
            error = ServiceError(f"cannot reach {self.url}: {cause}")
            raise _Failure(error, not isinstance(cause, ssl.SSLCertVerificationError), may_have_run=False) from cause
        return connection

    def _send(self, method: str, path: str, data: bytes | None) -> dict[str, Any]:
        connection = self._connection()
        try:
            connection.request(method, self._prefix + path, data, self._headers)
            reply = connection.getresponse()
            content = reply.read()
        except BaseException as cause:
            connection.close()
            if not isinstance(cause, OSError | http.client.HTTPException):
                raise
            error = ServiceError(f"{self.url} gave no reply to {method} {path}: {cause}")
            raise _Failure(error, is_transient=True, may_have_run=True) from cause
        with self._lock:
            self._idle.append((os.getpid(), time.monotonic(), connection))
        return self._document(reply, content)

    def _document(self, reply: http.client.HTTPResponse, content: bytes) -> dict[str, Any]:
        status = reply.status
        try:
            document = json.loads(content)
        except ValueError:
            document = None
        if status == 200 and isinstance(document, dict):
            return document
        detail = document.get("detail") if isinstance(document, dict) else None
        if status == 422 and isinstance(detail, str):
            raise RejectedError(_native.with_argument_names(detail), status)
        if 300 <= status < 400:
            detail = f"it redirects to {reply.getheader('Location')}; if you trust that address, use it as the url"
        error = ServiceError(f"{self.url} replied {status}: {detail or 'that is no reply of alsike'}", status)
        wait = reply.getheader("Retry-After", "")
        raise _Failure(error, status in _TRANSIENT, status != 429, float(wait) if wait.isdecimal() else 0.0)


def _has_ended(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has something to read only when the other side has closed it."""
    if connection.sock is None:
        return True
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))
