"""A small S3 client. Unlike an SDK, it never looks elsewhere for keys, a region or an endpoint."""

import hashlib
import hmac
import http.client
import time
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote
from xml.etree import ElementTree

from harness.daemon import HOST
from harness.process import MeasurementError

NAME = "alsike"
REGION = "us-east-1"
REPLY_LIMIT_SECONDS = 60


@dataclass(frozen=True)
class Bucket:
    port: int
    access_key: str
    secret_key: str

    @property
    def variables(self) -> dict[str, str]:
        """All four, since alsike would ask AWS or the machine's metadata service for what is missing."""
        return {
            "AWS_ENDPOINT": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": REGION,
        }

    def url(self, key: str) -> str:
        return f"s3://{NAME}/{key}"

    def create(self) -> None:
        if self._send("HEAD", "")[0] != http.HTTPStatus.OK:
            self._call("PUT", "")

    def put(self, key: str, content: bytes) -> str:
        self._call("PUT", key, content=content)
        return self.url(key)

    def get(self, key: str) -> bytes:
        return self._call("GET", key)

    def sizes(self, prefix: str) -> dict[str, int]:
        """By key, for the first thousand objects."""
        listing = ElementTree.fromstring(self._call("GET", "", f"list-type=2&prefix={quote(prefix, safe='')}"))
        objects = listing.iterfind("{*}Contents")
        return {entry.findtext("{*}Key", ""): int(entry.findtext("{*}Size", "")) for entry in objects}

    def _call(self, method: str, key: str, query: str = "", content: bytes = b"") -> bytes:
        status, reply = self._send(method, key, query, content)
        if status != http.HTTPStatus.OK:
            raise MeasurementError(f"{method} {self.url(key)} got {status}: {reply.decode()}")
        return reply

    def _send(self, method: str, key: str, query: str = "", content: bytes = b"") -> tuple[int, bytes]:
        path = quote(f"/{NAME}/{key}".rstrip("/"))
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=REPLY_LIMIT_SECONDS)) as connection:
            connection.request(method, f"{path}?{query}", content, self._signed_headers(method, path, query, content))
            response = connection.getresponse()
            return response.status, response.read()

    def _signed_headers(self, method: str, path: str, query: str, content: bytes) -> dict[str, str]:
        """AWS Signature Version 4."""
        now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(content).hexdigest()
        headers = {"host": f"{HOST}:{self.port}", "x-amz-content-sha256": digest, "x-amz-date": now}
        names, scope = ";".join(headers), f"{now[:8]}/{REGION}/s3/aws4_request"
        request = [method, path, query, *(f"{name}:{value}" for name, value in headers.items()), "", names, digest]
        text = ["AWS4-HMAC-SHA256", now, scope, hashlib.sha256("\n".join(request).encode()).hexdigest()]
        signature = f"AWS4{self.secret_key}".encode()
        for part in (*scope.split("/"), "\n".join(text)):
            signature = hmac.digest(signature, part.encode(), "sha256")
        proof = f"Credential={self.access_key}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        return headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"}
