"""No mix of requests adds more than 500 MB to the server, and any one allowed request is answered."""

import json
import re
import resource
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest
from conftest import Run, Serve, Server

MOST_MB = 500
ITEMS = 1000
MANY_HEADERS = "".join(f"x-{at}: {'x' * 320}\r\n" for at in range(95))


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def long_list(megabytes: int) -> dict[str, object]:
    """Each item's description takes 50 KB."""
    return {"user_id": "x", "num_recommendations": 20 * megabytes, "fields": ["*"]}


class Client:
    def __init__(self, server: Server, sockets: ExitStack) -> None:
        self.port = int(server.url.rsplit(":", 1)[1])
        self.status_file = Path(f"/proc/{server.process.pid}/status")
        self.sockets = sockets
        self.status_file.with_name("clear_refs").write_text("5")  # Forgets the peak of loading.
        self.start_mb = self.megabytes("VmRSS")

    def megabytes(self, name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", self.status_file.read_text())[0]) * 1024 // 10**6

    def added_mb(self) -> int:
        added = self.megabytes("VmHWM") - self.start_mb
        print(f"added {added} MB")
        return added

    def status(self, method: str, path: str, body: bytes = b"") -> int:
        """0 if the server hung up on a body that it had no room for."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, body)
            reply = connection.getresponse()
            while reply.read(1 << 20):
                pass
            return reply.status
        except ConnectionError:
            return 0
        finally:
            connection.close()

    def send(self, data: bytes) -> socket.socket:
        """Leaves the connection open, and reads nothing."""
        client = self.sockets.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=120))
        with suppress(ConnectionError):
            client.sendall(data)
        return client

    def leave_unread(self, method: str, path: str, body: bytes = b"") -> int:
        client = self.send(f"{method} {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        return int(client.recv(12)[9:])


@pytest.fixture
def client(run: Run, serve: Serve, tmp_path: Path) -> Iterator[Client]:
    events = "".join(f"{item % 50},{item}\n" for item in range(ITEMS))
    (tmp_path / "events.csv").write_text(f"user_id,item_id\n{events}")
    items = "".join(f"{item},t{item},hat.png,{'x' * 50_000}\n" for item in range(ITEMS))
    (tmp_path / "items.csv").write_text(f"item_id,title,image,description\n{items}")
    (tmp_path / "hat.png").write_bytes(bytes(19 << 20))
    models = tmp_path / "models"
    run("train", tmp_path / "events.csv", "--catalog", tmp_path / "items.csv", "--models", models, "--plain")
    with serve(models) as server, ExitStack() as sockets:
        yield Client(server, sockets)


def test_the_largest_allowed_requests_are_answered(client: Client) -> None:
    ids = ["a"] * 100_000
    full = {**long_list(50), "history": ids, "exclude": ids, "ignored": "x" * 7_000_000}
    for requests in ([{"history": [1] * 4000}] * 1000, [full] + [long_list(50)] * 4 + [long_list(17)]):
        assert client.status("POST", "/predict/batch", compact({"requests": requests})) == 200
    assert client.status("POST", "/predict/batch", compact({"requests": [long_list(50)] * 6})) == 422
    assert client.status("POST", "/predict", compact({**long_list(50), "history": [1] * 9, "explain": 2})) == 200
    assert client.added_mb() < MOST_MB


def test_refused_bodies_take_little(client: Client) -> None:
    calls = [
        ("POST", "/predict/batch", compact({"requests": [{}] * 2_790_000})),
        ("POST", "/predict", compact({"history": [1] * 4_000_000})),
        ("POST", "/predict", compact({"history": "\x7f" * 8_000_000})),
        ("POST", "/predict", compact({"max_per": dict.fromkeys(range(700_000), 1)})),
        ("POST", "/events", compact({"events": [{"user_id": 1, "item_id": 1}] * 300_000})),
        ("PUT", "/items/1", compact({"title": [{"": {"": {"": 1}}}] * 14_000})),
    ]
    for call in calls:
        assert client.status(*call) == 422
    with ThreadPoolExecutor(48) as threads:
        assert set(threads.map(lambda call: client.status(*call), calls * 16)) <= {0, 422, 503}
    assert client.added_mb() < MOST_MB


@pytest.mark.parametrize(
    "call",
    [
        ("POST", "/predict", compact(long_list(20))),
        ("POST", "/predict/batch", compact({"requests": [long_list(50)] * 4})),
        ("GET", "/items/1/image", b""),
    ],
    ids=["list", "batch", "picture"],
)
def test_unread_replies_share_a_budget(client: Client, call: tuple[str, str, bytes]) -> None:
    assert {client.leave_unread(*call) for _ in range(40)} == {200, 503}
    assert client.status("POST", "/predict", compact({"user_id": 1})) == 200
    assert client.added_mb() < MOST_MB
    client.sockets.close()
    deadline = time.monotonic() + 10
    while client.status(*call) != 200:
        assert time.monotonic() < deadline, "the budget was not given back"


@pytest.mark.parametrize(
    "data",
    [
        f"GET /health HTTP/1.1\r\n{MANY_HEADERS}\r\n",
        f"GET /health HTTP/1.1\r\n{MANY_HEADERS}",
        f"POST /predict HTTP/1.1\r\n{MANY_HEADERS}Content-Length: 99999\r\n\r\n{' ' * 19_000}",
    ],
    ids=["idle", "within a head", "within a body"],
)
def test_a_crowd_of_connections_fits_beside_a_full_budget(client: Client, data: str) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    assert client.leave_unread("POST", "/predict/batch", compact({"requests": [long_list(50)] * 5})) == 200
    for _ in range(min(19_900, most_files - 200)):
        client.send(data.encode())
    assert client.status("GET", "/health") == 200
    assert client.added_mb() < MOST_MB


def test_changed_text_is_freed(client: Client) -> None:
    for edition in range(400):
        assert client.status("PATCH", "/items/1", compact({"title": f"{edition} " + "x" * 250_000})) == 200
    assert client.added_mb() < 50
