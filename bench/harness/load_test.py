"""One kind of request against alsike and then against FastAPI, each alone on one core."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import wrk
from harness.alsike import Model
from harness.client import Reply
from harness.cores import server_core
from harness.lab import Lab
from harness.process import Command, MeasurementError, peer_command
from harness.report import Figure
from harness.server import serving

WARM_UP_SECONDS = 3
PROBES = 20
HISTORY_LENGTH = 20
SCORE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Scenario:
    """A script in `load/`, and how to make one such request from some distinct ids."""

    script: str
    route: str
    asks_for_users: bool
    fields: Callable[[list[object]], dict[str, object]]


PREDICT = Scenario("predict", "/predict", asks_for_users=True, fields=lambda ids: {"user_id": ids[0]})
HISTORY = Scenario("history", "/predict", asks_for_users=False, fields=lambda ids: {"history": ids})
SIMILAR = Scenario("similar", "/similar", asks_for_users=False, fields=lambda ids: {"item_ids": ids[:1]})


def request_rates(lab: Lab, data: str, scenario: Scenario, model: Model, peer_factors: Path) -> tuple[Figure, Figure]:
    events, rng = lab.datasets.events(data), lab.datasets.rng()
    ids = events.user_ids if scenario.asks_for_users else events.item_ids
    ids_file = wrk.write_ids(lab.new_path("ids.txt"), ids.to_pylist())
    samples = (rng.choice(len(ids), min(HISTORY_LENGTH, len(ids)), replace=False) for _ in range(PROBES))
    probes = [scenario.fields(ids.take(sample).to_pylist()) for sample in samples]

    def measure(command: Command) -> tuple[float, list[Reply]]:
        with serving(command, server_core()) as server:
            replies = [server.ask(scenario.route, probe) for probe in probes]
            # Either server may build something on first use, and the measure is of the steady rate.
            wrk.requests_a_second(server.url, scenario.script, ids_file, WARM_UP_SECONDS)
            return wrk.requests_a_second(server.url, scenario.script, ids_file), replies

    rate, replies = measure(lab.alsike.serve_command(model))
    peer_rate, peer_replies = measure(peer_command("fastapi_service", lab.datasets.path(data), peer_factors))
    # The fallback list is also a 200, and far cheaper. It is right only for the few users who like nothing.
    if sum(reply.source == "popular" for reply in replies) > PROBES // 5:
        raise MeasurementError("alsike often fell back to the popular list")
    for probe, reply, peer_reply in zip(probes, replies, peer_replies, strict=True):
        if peer_factors == model.version and not _same_scores(reply, peer_reply):
            raise MeasurementError(f"the same vectors gave different lists for {probe}:\n{reply}\n{peer_reply}")
    return Figure(rate), Figure(peer_rate, "FastAPI with implicit")


def _same_scores(reply: Reply, peer_reply: Reply) -> bool:
    """Scores rather than ids, as near ties may fall either way."""
    scores, peer_scores = (np.array([item["score"] for item in each.recommendations]) for each in (reply, peer_reply))
    # `implicit` pads a list that runs out of unseen items, with the lowest float as their score.
    peer_scores = peer_scores[peer_scores > np.finfo(np.float32).min]
    tolerance = SCORE_TOLERANCE * np.abs(peer_scores).max(initial=0)
    return len(scores) == len(peer_scores) and np.allclose(scores, peer_scores, rtol=0, atol=tolerance)
