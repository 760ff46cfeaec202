"""Swapping between two versions while wrk asks for lists."""

import time
from dataclasses import dataclass
from pathlib import Path

from harness import wrk
from harness.daemon import eventually
from harness.deployment import Deployment
from harness.process import MeasurementError
from harness.server import Server

FACTORS = (128, 32)
RELOAD_LIMIT_SECONDS = 5
# Long enough for the load to fill its buffers, or for the server to free the old version.
SETTLE_SECONDS = 1


@dataclass(frozen=True)
class Outcome:
    requests: int
    failed_requests: int
    mixed_replies: int
    bytes_before: int
    bytes_after: int


class _Watcher:
    """Checks that one user's list is always that of the version which the reply names."""

    def __init__(self, server: Server, user_id: str) -> None:
        self._server, self._user_id = server, user_id
        self._lists: dict[str, object] = {}
        self.mixed_replies = 0

    def wait_for(self, version: str) -> None:
        if not eventually(lambda: self._version() == version, RELOAD_LIMIT_SECONDS):
            raise MeasurementError(f"{version} was not swapped in:\n{self._server.daemon.log()}")

    def _version(self) -> str:
        reply = self._server.client.call("POST", "/predict", {"user_id": self._user_id}).json()
        version, items = reply["model_version"], reply["recommendations"]
        self.mixed_replies += self._lists.setdefault(version, items) != items
        return str(version)


def swap_under_load(deployment: Deployment, events: Path, user_ids: Path, swaps: int) -> Outcome:
    """An odd count gets one more swap, so that memory is read twice with the same version in service."""
    versions = [deployment.train(events, "--factors", factors) for factors in FACTORS]
    swaps += swaps % 2
    limit_seconds = (swaps + 2) * RELOAD_LIMIT_SECONDS
    with deployment.serve() as server, wrk.start(server.url, "predict", user_ids, limit_seconds) as load:
        watcher = _Watcher(server, user_ids.read_text().split()[0])
        watcher.wait_for(versions[-1])
        time.sleep(SETTLE_SECONDS)
        before = server.daemon.resident_bytes()
        for swap in range(swaps):
            deployment.run("models", "use", versions[swap % 2])
            watcher.wait_for(versions[swap % 2])
        time.sleep(SETTLE_SECONDS)
        after = server.daemon.resident_bytes()
        load.stop()
        summary = wrk.summary(load)
    return Outcome(summary.requests, summary.failed, watcher.mixed_replies, before, after)
