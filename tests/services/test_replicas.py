"""Two servers that share one PostgreSQL database."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

import pytest

from harness.client import Client
from harness.daemon import eventually
from harness.deployment import Deployment
from harness.server import Server
from harness.services.postgres import Postgres

from . import shop

AGREE_SECONDS = 1
RECOVER_SECONDS = 5
WRITES = 60
# Few, so that the writers collide. The last two users are new.
USERS = (0, 1, 2, 100, 101)
ITEMS = (0, 1, 2, 3)

Replicas = tuple[Server, Server]


@pytest.fixture
def replicas(on_postgres: Deployment, events: Path, tmp_path: Path) -> Iterator[Replicas]:
    catalog = tmp_path / "catalog.csv"
    catalog.write_text(shop.catalog_csv())
    on_postgres.train(events, "--catalog", catalog)
    with on_postgres.serve() as first, on_postgres.serve() as second:
        yield first, second


def view(server: Server) -> list[str]:
    """All that the writes can change."""
    routes = [f"/users/{user}" for user in USERS] + [f"/items/{item}" for item in ITEMS]
    questions = [{"user_id": user, "num_recommendations": 30, "filter": "price < 25"} for user in USERS]
    lists = server.client.call("POST", "/predict/batch", {"requests": questions}).json()
    return [str(lists), *(server.client.call("GET", route).text for route in routes)]


def write_at_random(port: int, seed: int) -> None:
    rng = random.Random(seed)
    with Client(port) as client:
        for _ in range(WRITES):
            user, item = rng.choice(USERS), rng.choice(ITEMS)
            events = [{"user_id": user, "item_id": rng.choice(shop.ITEMS), "value": rng.randint(1, 3)}]
            writes = [
                ("POST", "/events", {"events": events}),
                ("PATCH", f"/items/{item}", {"available": rng.random() < 0.5}),
                ("PATCH", f"/items/{item}", {"price": rng.randrange(50)}),
                ("DELETE", f"/users/{user}", None),
            ]
            client.call(*rng.choices(writes, weights=(10, 2, 2, 1))[0]).json()


def write_to_both(replicas: Replicas, seed: int) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_at_random, [server.port for server in replicas] * 2, range(seed, seed + 4)))


def assert_agreement(first: Server, second: Server) -> None:
    assert eventually(lambda: view(first) == view(second), AGREE_SECONDS), (view(first), view(second))


def test_each_kind_of_write_reaches_the_other_within_a_second(replicas: Replicas) -> None:
    first, second = replicas
    shop.post_event(first, "new", 3).json()
    assert eventually(lambda: shop.history(second, "new") == {3: 1}, AGREE_SECONDS)

    best = shop.listed(first, 0)[0]
    second.client.call("PATCH", f"/items/{best}", {"available": False}).json()
    assert eventually(lambda: best not in shop.listed(first, 0), AGREE_SECONDS)

    first.client.call("DELETE", "/users/1").json()
    assert eventually(lambda: shop.history(second, 1) == {}, AGREE_SECONDS)


def test_a_retry_at_the_other_replica_counts_once(replicas: Replicas) -> None:
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda server: shop.post_event(server, "new", 3, id="once").json(), replicas))
    assert sorted(reply["accepted"] for reply in replies) == [0, 1]
    assert [shop.history(server, "new") for server in replicas] == [{3: 1}, {3: 1}]


def test_they_agree_after_concurrent_writes_and_a_database_restart(
    replicas: Replicas, on_postgres: Deployment, postgres: Postgres
) -> None:
    untouched = view(replicas[0])
    write_to_both(replicas, seed=0)
    assert_agreement(*replicas)
    written = view(replicas[0])
    assert written != untouched

    with postgres.stopped():
        assert [view(server) for server in replicas] == [written, written]
    for server in replicas:
        assert eventually(lambda s=server: shop.post_event(s, "back", 0).status == HTTPStatus.OK, RECOVER_SECONDS)
    write_to_both(replicas, seed=10)
    assert_agreement(*replicas)
    with on_postgres.serve() as newcomer:
        assert view(newcomer) == view(replicas[0])


def test_without_the_database_lists_are_served_and_writes_wait(replicas: Replicas, postgres: Postgres) -> None:
    server, other = replicas
    shop.post_event(server, "new", 3).json()
    before = shop.listed(server, "new")

    with postgres.stopped():
        refusals = [
            shop.post_event(server, "new", 4),
            server.client.call("PATCH", f"/items/{before[0]}", {"available": False}),
            server.client.call("DELETE", "/users/new"),
        ]
        for refusal in refusals:
            assert refusal.status == HTTPStatus.SERVICE_UNAVAILABLE
            assert int(refusal.headers["Retry-After"]) > 0
        assert shop.listed(server, "new") == before
        assert eventually(lambda: server.metric("alsike_state_up") == 0, RECOVER_SECONDS)
        assert server.client.call("GET", "/ready").json()["ready"]

    assert eventually(lambda: server.metric("alsike_state_up") == 1, RECOVER_SECONDS)
    assert shop.listed(server, "new") == before
    shop.post_event(server, "new", 5).json()
    assert eventually(lambda: shop.history(other, "new") == {3: 1, 5: 1}, AGREE_SECONDS)
