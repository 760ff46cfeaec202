"""The state on a PostgreSQL that publishes its changes, is slow, or freezes."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

import pytest

from harness.daemon import eventually
from harness.deployment import QUICK_FIT, Deployment
from harness.services.pgbouncer import running_pgbouncer
from harness.services.postgres import Postgres

from . import shop

NOTICE_SECONDS = 10
RECOVER_SECONDS = 10
# As version 0.1.0 made them, with an event and a deleted user.
FORMAT_1 = """
    CREATE TABLE alsike_state (format_version BIGINT NOT NULL, state_id TEXT NOT NULL, sequence BIGINT NOT NULL);
    CREATE TABLE alsike_events (
        sequence BIGINT PRIMARY KEY, user_id TEXT, item_id TEXT, value DOUBLE PRECISION, event TEXT,
        time BIGINT NOT NULL, received BIGINT NOT NULL, event_id TEXT);
    CREATE UNIQUE INDEX alsike_events_by_id ON alsike_events (event_id) WHERE event_id IS NOT NULL;
    CREATE INDEX alsike_events_by_user ON alsike_events (user_id);
    CREATE TABLE alsike_items (item_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, change TEXT NOT NULL);
    CREATE INDEX alsike_items_by_sequence ON alsike_items (sequence);
    CREATE TABLE alsike_forgotten (user_id TEXT PRIMARY KEY, sequence BIGINT NOT NULL, time BIGINT NOT NULL);
    CREATE INDEX alsike_forgotten_by_sequence ON alsike_forgotten (sequence);
    INSERT INTO alsike_state VALUES (1, '00c0ffee00c0ffee', 1750000000000002);
    INSERT INTO alsike_events VALUES (1750000000000001, 'old', '7', NULL, NULL, 1750000000000, 1750000000000, 'e1');
    INSERT INTO alsike_forgotten VALUES ('2', 1750000000000002, 1750000000000);
"""


@pytest.mark.parametrize("tables", ["", FORMAT_1], ids=["new", "format 1"])
def test_every_kind_of_write_works_under_a_publication(
    tables: str, on_postgres: Deployment, postgres: Postgres, database: str, events: Path
) -> None:
    postgres.sql(database, f"{tables} CREATE PUBLICATION everything FOR ALL TABLES")
    on_postgres.train(events)
    with on_postgres.serve() as server:
        for _ in range(2):
            shop.post_event(server, "new", 3).json()
            shop.post_event(server, 1, 3).json()
            shop.post_event(server, 1, 4, id="once").json()
            server.client.call("PATCH", "/items/5", {"available": False}).json()
            server.client.call("DELETE", "/users/1").json()
        assert shop.history(server, "new") == {3: 2}
        assert shop.history(server, 1) == {}
        if tables:
            assert shop.history(server, "old") == {7: 1}
            assert shop.history(server, 2) == {}


def is_waiting(postgres: Postgres, database: str, wait_event: str) -> bool:
    sessions = "SELECT wait_event FROM pg_stat_activity WHERE datname = current_database()"
    return wait_event in postgres.sql(database, sessions).split()


def test_a_frozen_server_shows_within_ten_seconds(
    on_postgres: Deployment, postgres: Postgres, database: str, events: Path
) -> None:
    on_postgres.train(events)
    with (
        running_pgbouncer(postgres, database, pool_size=2) as pooled,
        on_postgres.serve() as server,
        on_postgres.serve() as idle,
        ThreadPoolExecutor(4) as pool,
    ):
        shop.post_event(server, "new", 3).json()
        jobs = [pool.submit(on_postgres.attempt, "train", "--query", "SELECT pg_sleep(60)")]
        assert eventually(lambda: is_waiting(postgres, database, "PgSleep"), RECOVER_SECONDS)

        with postgres.frozen():
            start = time.monotonic()
            for deployment in (on_postgres, replace(on_postgres, state=pooled)):
                jobs.append(pool.submit(deployment.attempt, "train", events, *QUICK_FIT))
            write = pool.submit(shop.post_event, server, "new", 4)
            assert eventually(lambda: not idle.client.call("GET", "/ready").json()["state_up"], NOTICE_SECONDS)
            for job in jobs:
                assert job.result().returncode != 0
                assert "no answer" in job.result().stderr
            refusal = write.result()
            assert eventually(lambda: not server.client.call("GET", "/ready").json()["state_up"], NOTICE_SECONDS)
            assert time.monotonic() - start < NOTICE_SECONDS
            assert refusal.status == HTTPStatus.SERVICE_UNAVAILABLE
            assert "may have been stored" in refusal.text
            assert shop.history(server, "new") == {3: 1}

        assert eventually(lambda: shop.post_event(server, "later", 5).status == HTTPStatus.OK, RECOVER_SECONDS)
        assert eventually(lambda: shop.history(idle, "later") != {}, RECOVER_SECONDS)


def test_slow_work_on_a_live_server_is_waited_for(
    on_postgres: Deployment, on_disk: Deployment, postgres: Postgres, database: str, events: Path
) -> None:
    """Both take longer than it takes to give up on a frozen server."""
    query = "SELECT n % 20 AS user_id, n % 13 AS item_id FROM pg_sleep(7), generate_series(1, 100) n"
    slow_deletes = """
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(4.5); RETURN OLD; END';
        CREATE TRIGGER slow BEFORE DELETE ON alsike_events FOR EACH ROW EXECUTE FUNCTION dawdle()"""
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(on_disk.train, database, "--query", query)
        on_postgres.train(events)
        with on_postgres.serve() as server:
            shop.post_event(server, "new", 3).json()
            postgres.sql(database, slow_deletes)
            server.client.call("DELETE", "/users/new")
            assert eventually(lambda: postgres.sql(database, "TABLE alsike_events") == "", RECOVER_SECONDS)
        version = training.result()
    assert on_disk.versions() == {version: True}


def test_a_read_that_is_given_up_does_not_wait_on_in_the_server(
    on_postgres: Deployment, postgres: Postgres, database: str, events: Path
) -> None:
    postgres.sql(database, FORMAT_1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(postgres.sql, database, "LOCK alsike_state; SELECT pg_sleep(30)")
        assert eventually(lambda: is_waiting(postgres, database, "PgSleep"), RECOVER_SECONDS)
        assert "no answer" in on_postgres.attempt("train", events, *QUICK_FIT).stderr
        assert eventually(lambda: not is_waiting(postgres, database, "relation"), 2)
        postgres.sql(database, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
