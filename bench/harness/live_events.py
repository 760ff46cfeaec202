"""Posting many events, from bodies that are made beforehand so that the client is not what is timed."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from harness.client import Client
from harness.process import MeasurementError
from harness.server import Server

CONNECTIONS = 4


def random_batches(
    users: Sequence[object], items: Sequence[object], count: int, size: int, rng: np.random.Generator
) -> list[bytes]:
    """The events' ids are random, as UUIDs are, which is the worst order for an index."""

    def batch() -> bytes:
        pairs = rng.integers((len(users), len(items)), size=(size, 2)).tolist()
        ids = rng.bytes(16 * size).hex(" ", 16).split()
        events = [{"user_id": users[u], "item_id": items[i], "id": id_} for (u, i), id_ in zip(pairs, ids, strict=True)]
        return json.dumps({"events": events}).encode()

    return [batch() for _ in range(count)]


def post(server: Server, batches: Sequence[bytes]) -> float:
    """The events acknowledged a second."""

    def send(connection: int) -> int:
        with Client(server.port) as client:
            replies = [client.call("POST", "/events", batch).json() for batch in batches[connection::CONNECTIONS]]
        if any(reply["duplicates"] for reply in replies):
            raise MeasurementError("new events were taken for duplicates")
        return sum(reply["accepted"] for reply in replies)

    start = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return sum(pool.map(send, range(CONNECTIONS))) / (time.perf_counter() - start)
