"""A read-only S3 that lists its keys as they are, and can cut downloads."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

from harness.daemon import HOST
from harness.services.bucket import NAME, Bucket

ENTRY = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2026-03-04T10:00:00Z</LastModified></Contents>"


@contextmanager
def mock_bucket(objects: Mapping[str, bytes], cut_after: int | None = None) -> Iterator[Bucket]:
    """Every listing has all of `objects`. No download gets further than `cut_after` bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if "list-type=2" in self.path:
                entries = "".join(ENTRY.format(key, len(content)) for key, content in objects.items())
                return self.reply(HTTPStatus.OK, f"<ListBucketResult>{entries}</ListBucketResult>".encode())
            content = objects.get(unquote(self.path).removeprefix(f"/{NAME}/"))
            if content is None:
                return self.reply(HTTPStatus.NOT_FOUND, b"")
            if "Range" not in self.headers:
                return self.reply(HTTPStatus.OK, content)
            start = int(self.headers["Range"].removeprefix("bytes=").split("-")[0])
            span = f"bytes {start}-{len(content) - 1}/{len(content)}"
            return self.reply(HTTPStatus.PARTIAL_CONTENT, content[start:], {"Content-Range": span})

        def do_HEAD(self) -> None:
            self.do_GET()

        def reply(self, status: int, content: bytes, headers: Mapping[str, str] | None = None) -> None:
            self.send_response(status)
            usual = {"Content-Length": str(len(content)), "ETag": '"1"', "Last-Modified": self.date_time_string(0)}
            for name, value in {**usual, **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content[:cut_after])

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Bucket(server.server_port, "key", "secret")
        finally:
            server.shutdown()
