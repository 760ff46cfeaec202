"""`kill -9` of a server while several clients write events to it."""

import http.client
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.client import Client
from harness.daemon import eventually
from harness.deployment import Deployment
from harness.process import MeasurementError

WRITERS = 4
BATCH = 50
LONGEST_DELAY_SECONDS = 0.04
FIRST_WRITE_LIMIT_SECONDS = 20


@dataclass(frozen=True)
class Outcome:
    acknowledged_events: int
    lost_events: int
    partial_batches: int


def kill_during_writes(deployment: Deployment, kills: int, seed: int) -> Outcome:
    """`deployment` has a model and an empty state."""
    rng = random.Random(seed)
    acknowledged = [batch for kill in range(kills) for batch in _write_and_kill(deployment, kill, rng)]
    stored = Counter(event["id"].partition("/")[0] for event in deployment.stored_events())
    return Outcome(
        acknowledged_events=BATCH * len(acknowledged),
        lost_events=sum(max(0, BATCH - stored[batch]) for batch in acknowledged),
        partial_batches=sum(count != BATCH for count in stored.values()),
    )


def _write_and_kill(deployment: Deployment, kill: int, rng: random.Random) -> list[str]:
    acknowledged: list[str] = []
    with ThreadPoolExecutor(WRITERS) as pool, deployment.serve() as server:
        writers = [pool.submit(_write, server.port, f"{kill}-{writer}", acknowledged) for writer in range(WRITERS)]
        is_writing = eventually(lambda: bool(acknowledged), FIRST_WRITE_LIMIT_SECONDS)
        time.sleep(rng.uniform(0, LONGEST_DELAY_SECONDS))
        if not (server.daemon.kill() and is_writing):
            raise MeasurementError(f"the server was not taking writes:\n{server.daemon.log()}")
        for writer in writers:
            writer.result()
    return acknowledged


def _write(port: int, writer: str, acknowledged: list[str]) -> None:
    """Until the server is gone."""
    with Client(port) as client:
        for number in itertools.count():
            batch = f"{writer}-{number}"
            events = [{"user_id": number, "item_id": item, "id": f"{batch}/{item}"} for item in range(BATCH)]
            try:
                client.call("POST", "/events", {"events": events}).json()
            except (OSError, http.client.HTTPException):
                return
            acknowledged.append(batch)
