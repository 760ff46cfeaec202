"""Two servers that share one PostgreSQL database."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

import pytest

from harness.client import Client
from harness.daemon import eventually
from harness.deployment import Deployment
from harness.server import Server
from harness.services.pgbouncer import running_pgbouncer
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


def view_from_memory(server: Server) -> list[str]:
    """Without the users' single events, which are read from the database."""
    return [reply.partition(',"events":')[0].removesuffix("}") for reply in view(server)]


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
                ("POST", f"/users/{USERS[0]}/merge", {"from": USERS[-1]}),
            ]
            client.call(*rng.choices(writes, weights=(10, 2, 2, 1, 1))[0]).json()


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
    untouched = view_from_memory(replicas[0])
    write_to_both(replicas, seed=0)
    assert_agreement(*replicas)
    written = view_from_memory(replicas[0])
    assert written != untouched

    with postgres.stopped():
        assert [view_from_memory(server) for server in replicas] == [written, written]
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


def state_problem(server: Server) -> str | None:
    return server.client.call("GET", "/ready").json().get("state_problem")


def assert_writes_stop(replicas: Replicas) -> None:
    for server in replicas:
        assert eventually(lambda s=server: "state accept" in (state_problem(s) or ""), RECOVER_SECONDS)
        assert shop.post_event(server, 100, 1).status == HTTPStatus.SERVICE_UNAVAILABLE


def assert_writes_go_on(replicas: Replicas, deployment: Deployment) -> None:
    for server in replicas:
        assert eventually(lambda s=server: state_problem(s) is None, RECOVER_SECONDS), state_problem(server)
        shop.post_event(server, 101, 2).json()
    assert eventually(lambda: [shop.history(server, 101) for server in replicas] == [{2: 2}] * 2, RECOVER_SECONDS)
    assert_agreement(*replicas)
    with deployment.serve() as newcomer:
        assert view(newcomer) == view(replicas[0])


@pytest.mark.parametrize("accident", ["restored", "dropped"])
def test_lost_writes_stop_new_ones_until_the_state_is_accepted(
    accident: str, replicas: Replicas, on_postgres: Deployment, postgres: Postgres, database: str
) -> None:
    first, second = replicas
    shop.post_event(first, 100, 0).json()
    dump = postgres.dump(database)
    shop.post_event(first, 100, 3).json()
    second.client.call("PATCH", "/items/0", {"available": False}).json()
    assert_agreement(first, second)
    before = view_from_memory(first)

    postgres.restore(database, dump if accident == "restored" else "DROP SCHEMA public CASCADE; CREATE SCHEMA public;")
    assert_writes_stop(replicas)
    assert [view_from_memory(server) for server in replicas] == [before, before]

    on_postgres.run("state", "accept")
    assert_writes_go_on(replicas, on_postgres)
    assert shop.history(second, 100) == ({0: 1} if accident == "restored" else {})


def test_a_backup_brings_dropped_tables_back(
    replicas: Replicas, on_postgres: Deployment, postgres: Postgres, database: str, tmp_path: Path
) -> None:
    first, second = replicas
    first.client.call(
        "POST", "/events", {"events": [{"user_id": 100, "item_id": 1, "id": f"e{n}"} for n in range(123)]}
    ).json()
    second.client.call("PATCH", "/items/0", {"available": False}).json()
    second.client.call("DELETE", "/users/1").json()
    assert_agreement(first, second)
    stored = on_postgres.stored_events()
    on_postgres.run("state", "backup", tmp_path / "backup.db")

    postgres.sql(database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert_writes_stop(replicas)
    on_postgres.run("state", "restore", tmp_path / "backup.db")
    assert on_postgres.stored_events() == stored
    assert_writes_go_on(replicas, on_postgres)
    assert shop.history(first, 100) == {1: 123}
    assert shop.history(first, 1) == {}
    assert 0 not in shop.listed(first, "nobody", candidates=[0, 1])


def test_they_agree_behind_pgbouncer_and_leave_nothing_in_its_sessions(
    on_postgres: Deployment, postgres: Postgres, database: str, tmp_path: Path
) -> None:
    catalog = tmp_path / "catalog.csv"
    catalog.write_text(shop.catalog_csv())
    postgres.sql(database, "CREATE TABLE sales (user_id bigint, item_id bigint, count int, timestamp timestamptz)")
    postgres.sql(database, "COPY sales FROM STDIN WITH (FORMAT csv, HEADER)", shop.events_csv())
    postgres.sql(database, f"ALTER DATABASE {database.rpartition('/')[2]} SET synchronous_commit = off")
    session = """SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
                 (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
                 (SELECT array_agg(name || '=' || setting) FROM pg_settings)"""

    # With one session in the pool, every client gets the one that alsike used.
    with running_pgbouncer(postgres, database, pool_size=1) as pooled:
        untouched = postgres.sql(pooled, session)
        deployment = replace(on_postgres, state=pooled)
        deployment.train(
            "--query", "SELECT * FROM sales WHERE set_config('work_mem', '5MB', false) > ''", "--catalog", catalog
        )
        with deployment.serve() as first, deployment.serve() as second:
            before = view(first)
            write_to_both((first, second), seed=0)
            assert_agreement(first, second)
            assert view(first) != before
            assert postgres.sql(pooled, session) == untouched
