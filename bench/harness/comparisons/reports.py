"""How long the report of a large experiment takes, and how much memory."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import live_events
from harness.client import Client
from harness.deployment import Deployment
from harness.lab import Lab
from harness.process import MeasurementError, run
from harness.report import Check
from harness.server import Server

USERS = 1_000_000
LISTS_OF_USER = 10
CONNECTIONS = 4
BATCH = 5000
BUYERS_SHARE = 0.05
TARGET_SECONDS = 2


def _show_pages(port: int, users: range) -> None:
    with Client(port) as client:
        for user in users:
            client.call("POST", "/page", {"scenarios": ["home"] * LISTS_OF_USER, "user_id": f"u{user}"}).json()


def _run_experiment(lab: Lab, server: Server, users: int, item: object) -> None:
    """Each user sees one page, and then views an item. Some buy it."""
    server.client.call("PUT", "/scenarios/home", {"list": "popular", "num_recommendations": 1}).json()
    variants = [{"name": "a"}, {"name": "b"}]
    server.client.call("PUT", "/experiments/test", {"scenario": "home", "variants": variants}).json()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda first: _show_pages(server.port, range(first, users, CONNECTIONS)), range(CONNECTIONS)))
    rng = lab.datasets.rng()
    events = [{"user_id": f"u{user}", "item_id": item, "event": "view"} for user in rng.permutation(users)]
    events += [
        {**view, "event": "purchase", "revenue": rng.lognormal(3, 1)} for view in events[: int(BUYERS_SHARE * users)]
    ]
    live_events.post(
        server, [json.dumps({"events": events[at : at + BATCH]}).encode() for at in range(0, len(events), BATCH)]
    )


def rows(lab: Lab, data: str) -> Iterator[Check]:
    users = round(USERS * lab.datasets.scale)
    deployment = Deployment(lab.alsike.binary, lab.plain_model(data).root, lab.new_path("state.db"))
    with deployment.serve() as server:
        _run_experiment(lab, server, users, server.ask("/popular", {}).recommendations[0]["item_id"])
    # This credits whatever events the server had not come to yet, as it would have within seconds.
    report = json.loads(deployment.run("experiments", "report", "test"))
    lists = sum(variant["lists"] for variant in report["variants"])
    if (sum(variant["users"] for variant in report["variants"]), lists) != (users, users * LISTS_OF_USER):
        raise MeasurementError(f"the report lacks users or lists: {report}")
    timed = run(deployment.command("experiments", "report", "test"))
    yield Check(
        f"The report of {lists:,} lists, {users:,} users and as many events; SQLite, whole command",
        f"{timed.wall_seconds:.2f} s, {timed.peak_bytes / 1e6:,.0f} MB",
        f"under {TARGET_SECONDS} s",
        timed.wall_seconds < TARGET_SECONDS,
    )
