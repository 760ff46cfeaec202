"""Training on a query, and on live events that PostgreSQL holds."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness.daemon import eventually
from harness.deployment import QUICK_FIT, Deployment
from harness.services.postgres import Postgres

from . import shop

QUERY = "SELECT * FROM sales"
RELOAD_SECONDS = 5


@pytest.fixture(autouse=True)
def sales(postgres: Postgres, database: str) -> None:
    postgres.sql(database, "CREATE TABLE sales (user_id bigint, item_id text, count numeric, timestamp timestamptz)")
    postgres.sql(database, "COPY sales FROM STDIN WITH (FORMAT csv, HEADER)", shop.events_csv())


def test_a_query_trains_as_the_same_rows_in_a_file_do(
    on_disk: Deployment, on_postgres: Deployment, database: str, events: Path
) -> None:
    on_disk.train(events)
    from_file = shop.all_lists(on_disk)
    on_disk.train(database, "--query", QUERY)
    assert shop.all_lists(on_disk) == from_file
    on_postgres.train("--query", f"{QUERY};")
    assert shop.all_lists(on_postgres) == from_file


def test_a_dry_run_fetches_only_the_first_rows_of_a_query(on_postgres: Deployment) -> None:
    # The last row would fail.
    query = "SELECT n % 90 AS user_id, n % 7 + 0 / (99999 - n) AS item_id FROM generate_series(1, 99999) n;"
    shown = on_postgres.run("train", "--dry-run", "--query", query)
    assert "Read 50,000 rows" in shown and "Only the first rows" in shown


def test_booleans_and_infinite_times_are_understood(on_postgres: Deployment) -> None:
    query = """SELECT * FROM (VALUES
        (1, 1, true, timestamptz '2024-03-01Z'), (1, 2, true, 'infinity'), (2, 2, true, '-infinity'),
        (2, 3, false, '2024-03-09Z')) AS sales (user_id, item_id, paid, timestamp)"""
    on_postgres.train("--query", query, "--where", "paid = true")
    data = json.loads(on_postgres.run("models", "show"))["data"]
    assert (data["events"], data["undated"], data["last_time"]) == (3, 2, "2024-03-01T00:00:00Z")

    on_postgres.train("--query", query, "--value-column", "paid", "--force")
    with on_postgres.serve() as server:
        history = shop.history(server, 2)
    assert (history[2], history.get(3, 0)) == (1, 0)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT * FROM refunds", '"refunds" does not exist'),
        ("SELECT n AS user_id, 1 / (50000 - n) AS item_id FROM generate_series(1, 60000) n", "division by zero"),
        ("DELETE FROM sales RETURNING *", "read-only"),
    ],
    ids=["at once", "after many rows", "because it writes"],
)
def test_a_failing_query_publishes_nothing(on_postgres: Deployment, query: str, reason: str) -> None:
    version = on_postgres.train("--query", QUERY)
    result = on_postgres.attempt("train", "--query", query, *QUICK_FIT)
    assert result.returncode != 0
    assert reason in result.stderr
    assert on_postgres.versions() == {version: True}


def test_live_events_are_absorbed_and_count_once(on_postgres: Deployment, events: Path, tmp_path: Path) -> None:
    first = on_postgres.train(events)
    with on_postgres.serve() as server:
        shop.post_event(server, "new", 3, value=2).json()
        second = on_postgres.train(events)
        assert json.loads(on_postgres.run("models", "show"))["users"] == len(shop.USERS) + 1
        assert eventually(lambda: server.version() == second, RELOAD_SECONDS)
        assert shop.history(server, "new") == {3: 2}
        copy = Deployment(on_postgres.binary, shutil.copytree(on_postgres.models, tmp_path / "copy"))
        copy.run("state", "accept")
        with copy.serve() as with_empty_state:
            assert shop.history(with_empty_state, "new") == {3: 2}

        on_postgres.run("models", "rollback")
        assert eventually(lambda: server.version() == first, RELOAD_SECONDS)
        assert shop.history(server, "new") == {3: 2}
    assert len(on_postgres.stored_events()) == 1


def test_the_password_is_never_shown(on_postgres: Deployment, postgres: Postgres, database: str, events: Path) -> None:
    wrong = replace(on_postgres, state=database.replace(postgres.password, f"{postgres.password}x"))
    malformed = replace(on_postgres, state=database.replace(postgres.password, f"a/b@{postgres.password}"))
    successes = [
        on_postgres.attempt("train", database, "--query", QUERY, *QUICK_FIT),
        on_postgres.attempt("models", "show"),
        replace(on_postgres, state=None, variables={"ALSIKE_STATE": database}).attempt("serve", "--help"),
    ]
    failures = [
        on_postgres.attempt("train", "--query", "SELECT 1 AS nothing"),
        on_postgres.attempt("train", database),
        on_postgres.attempt("state", "export"),
        wrong.attempt("train", events),
        malformed.attempt("train", events),
        replace(on_postgres, state=f"hots=127.0.0.1 password={postgres.password}").attempt("train", events),
        on_postgres.attempt("train", database.replace("postgres://", "postgres:/"), "--query", QUERY),
    ]
    with on_postgres.serve("--access-log") as server:
        shown = [shop.post_event(server, "new", 3).text]
        with postgres.stopped():
            shown.append(shop.post_event(server, "new", 4).text)
            failures.append(on_postgres.attempt("train", events))
        shown += [server.client.call("GET", route).text for route in ("/model", "/ready", "/metrics")]
        shown.append(server.daemon.log())

    assert [result.stderr for result in successes if result.returncode != 0] == []
    assert [result.args for result in failures if result.returncode == 0] == []
    shown += [result.stdout + result.stderr for result in successes + failures]
    shown += [path.read_text(errors="replace") for path in Path(on_postgres.models).glob("*/*")]
    assert [text for text in shown if postgres.password in text] == []
