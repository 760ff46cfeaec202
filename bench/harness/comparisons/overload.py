"""Ten times the requests that one core can answer, with `/health` probed meanwhile."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

import numpy as np

from harness.cores import client_core, pinned_to, server_core
from harness.lab import Lab
from harness.open_loop import Answer, Connections, encode
from harness.process import MeasurementError
from harness.report import AtMost, Check, Figure, Row, Unit
from harness.server import Server, serving
from harness.settings import RESULTS

TIMES = 10
# Single lists are so cheap that one core of client cannot ask for ten times what one core of server answers.
USERS_PER_REQUEST = 100
DISTINCT_REQUESTS = 500
CAPACITY_CONNECTIONS = 16
CAPACITY_SECONDS = 3
FLOOD_SECONDS = 10
DRAIN_LIMIT_SECONDS = 30
PROBES_A_SECOND = 100
HEALTH_BUDGET_MILLISECONDS = 50
MEMORY_BUDGET_MEGABYTES = 100


@dataclass
class Flood:
    lists: list[Answer] = field(default_factory=list)
    probes: list[Answer] = field(default_factory=list)
    peak_bytes: int = 0


def rows(lab: Lab, data: str) -> Iterator[Row | Check]:
    users = lab.datasets.events(data).user_ids
    draws = lab.datasets.rng().integers(len(users), size=(DISTINCT_REQUESTS, USERS_PER_REQUEST))
    requests = itertools.cycle([_request(users.take(draw).to_pylist()) for draw in draws])
    with serving(lab.alsike.serve_command(lab.plain_model(data)), server_core()) as server, pinned_to(client_core()):
        capacity = _capacity(server, requests)
        before = server.daemon.resident_bytes() / 1e6
        flood = _flood(server, requests, TIMES * capacity)
    if any(probe.status != HTTPStatus.OK for probe in flood.probes):
        raise MeasurementError("/health failed under load")

    statuses = [answer.status for answer in flood.lists]
    served, refused = statuses.count(HTTPStatus.OK), statuses.count(HTTPStatus.SERVICE_UNAVAILABLE)
    offered = len(statuses) / FLOOD_SECONDS / capacity
    yield Check(
        f"Requests refused at {offered:.1f} times the {capacity:,.0f} a second that one core serves",
        f"{refused / len(statuses):.0%} of {len(statuses):,} got 503",
        f"{TIMES} times offered, each answered 200 or 503",
        met=served + refused == len(statuses) and offered >= 0.95 * TIMES,
    )
    p99 = float(np.percentile([probe.seconds for probe in flood.probes], 99)) * 1000
    health, budget = Figure(p99, f"{len(flood.probes)} probes"), Figure(HEALTH_BUDGET_MILLISECONDS, "budget")
    yield Row("p99 of `/health` under that load", Unit.MILLISECONDS, health, budget, AtMost(1))
    budget = Figure(before + MEMORY_BUDGET_MEGABYTES, f"budget: {MEMORY_BUDGET_MEGABYTES} MB more than before")
    yield Row("Peak memory under that load", Unit.MEGABYTES, Figure(flood.peak_bytes / 1e6), budget, AtMost(1))


def _request(user_ids: list[object]) -> bytes:
    lists = [{"user_id": user_id, "num_recommendations": RESULTS} for user_id in user_ids]
    return encode("POST", "/predict/batch", {"requests": lists})


def _capacity(server: Server, requests: Iterator[bytes]) -> float:
    answers: list[Answer] = []
    with Connections(server.port) as connections:
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < CAPACITY_SECONDS:
            while connections.waiting < CAPACITY_CONNECTIONS:
                connections.send(next(requests), answers)
            connections.receive(0.01)
    if {answer.status for answer in answers} != {HTTPStatus.OK}:
        raise MeasurementError("requests failed before any overload")
    return len(answers) / elapsed


def _flood(server: Server, requests: Iterator[bytes], rate: float) -> Flood:
    flood, sent, probed = Flood(), 0, 0
    with Connections(server.port) as connections:
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < FLOOD_SECONDS:
            while sent < elapsed * rate and connections.has_room():
                connections.send(next(requests), flood.lists)
                sent += 1
            if probed < elapsed * PROBES_A_SECOND:
                # On a new connection, as an orchestrator's probe is.
                connections.send(encode("GET", "/health"), flood.probes, keep_alive=False)
                probed = int(elapsed * PROBES_A_SECOND) + 1
                flood.peak_bytes = max(flood.peak_bytes, server.daemon.resident_bytes())
            connections.receive(0.001)
        while connections.waiting:
            if time.perf_counter() - start > FLOOD_SECONDS + DRAIN_LIMIT_SECONDS:
                raise MeasurementError(f"{connections.waiting} requests were never answered")
            connections.receive(0.1)
    return flood
