"""The client, against a real server, and against a proxy before it that fails."""

import socket
from contextlib import contextmanager

import pandas as pd
import polars as pl
import pytest
import requests

import alsike
from harness.services.loopback import HANG_UP, Reply, serving

from .shop import COLUMNS, FAST, rows
from .test_lists import OPTIONS

KEY = "the-admin-key"


@pytest.fixture
def server(model, serve, tmp_path):
    model.save(tmp_path)
    with serve(tmp_path, env={"ALSIKE_API_KEY": "the-api-key", "ALSIKE_ADMIN_KEY": KEY}) as server:
        yield server


@pytest.fixture
def client(server):
    with alsike.Client(server.url, key=KEY) as client:
        yield client


@contextmanager
def proxy(server, faults, **options):
    """Passes each request on, and then gives the next of `faults` in place of the reply."""
    seen = []

    def answer(request):
        seen.append(request)
        reply = requests.post(server.url + request.path, json=request.body, headers={"Authorization": f"Bearer {KEY}"})
        return faults.pop(0) if faults else Reply(reply.status_code, reply.content)

    with serving(answer) as url:
        yield alsike.Client(url, **options), seen


def test_it_gives_the_models_lists(model, client):
    for options, _ in OPTIONS:
        for users in (1002, [1003, 1002, 5]):
            found, due = client.recommend(users, **options), model.recommend(users, **options)
            if "explain" in options:
                found, due = (frame.assign(because=frame.because.str.extract(r"(\d+):")[0]) for frame in (found, due))
            pd.testing.assert_frame_equal(found, due, check_exact=True)
    for call in (lambda it: it.similar(2002, kind="together"), lambda it: it.popular(), lambda it: it.audience([2002])):
        pd.testing.assert_frame_equal(call(client), call(model), check_exact=True)
    assert rows(client.recommend(range(2500), n=2)) == rows(model.recommend(range(2500), n=2))
    users = pl.DataFrame({"user_id": [1002, 1003], "maker": ["Acme", "Zed"]})
    assert rows(client.recommend(users, filter="brand = :maker")) == rows(
        model.recommend(users, filter="brand = :maker")
    )
    assert list(client.recommend(1002, filter="price < 0")) == COLUMNS


def test_errors(client, server):
    with pytest.raises(alsike.InputError, match=r"^n must be"):
        client.recommend([1002, 1003], n=0)
    with pytest.raises(alsike.InputError, match=r"alsike\.load"):
        client.recommend()
    with pytest.raises(alsike.ServiceError, match="401") as raised:
        alsike.Client(server.url, key="wrong").popular()
    assert raised.value.status == 401
    for url, key in (("http://me:secret@127.0.0.1", None), ("127.0.0.1:8000", None), (server.url, "secret\nX: 1")):
        with pytest.raises(alsike.InputError) as raised:
            alsike.Client(url, key)
        assert "secret" not in str(raised.value)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(alsike.ServiceError, match="cannot reach"):
            alsike.Client(f"http://127.0.0.1:{closed.getsockname()[1]}", retries=1).popular()


def test_events_and_users(client, events):
    new = events.assign(user_id=events.user_id + 5000, revenue=[None, 1.5] * 2000)
    assert client.add_events(new) == {"accepted": 4000, "duplicates": 0}
    assert set(client.recommend(6002).source) == {"personal"}
    once = {"user_id": "a/b?c#d é", "item_id": 2002, "event": "purchase", "id": "order-1"}
    assert client.add_events([once, once]) == {"accepted": 1, "duplicates": 1}
    client.merge_user("x%2F/merge", visitor="a/b?c#d é")
    assert [entry["item_id"] for entry in client.user("x%2F/merge")["history"]] == [2002]
    client.delete_user(6002)
    assert set(client.recommend(6002).source) == {"popular"}
    with pytest.raises(alsike.InputError, match="cannot be a name"):
        client.delete_user("..")
    with pytest.raises(alsike.InputError, match=r"(?s)events\[0\].*The first 2000 events are stored"):
        client.add_events([{"user_id": 1, "item_id": 2002}] * 2000 + [{"user_id": 1}])


def test_an_event_that_the_client_gave_an_id_counts_once_beside_its_row_in_a_file(events, client, items, tmp_path):
    event = {"user_id": 1002, "item_id": 2119, "event": "purchase", "timestamp": pd.Timestamp("2026-02-01", tz="UTC")}
    client.add_events(event)
    log = pd.concat([events.assign(timestamp=events.timestamp.dt.tz_localize("UTC")), pd.DataFrame([event])])
    log["event_id"] = [f"row-{at}" for at in range(len(log))]
    assert "0 events added, 1 already in the files" in alsike.train(log, catalog=items, models=tmp_path, **FAST).summary


def test_items(client):
    first, second, third = client.popular(n=3).item_id
    client.update_item(first, {"available": False})
    client.delete_item(second)
    assert client.popular(n=1).item_id.tolist() == [third]
    client.put_item(second, {"title": "back again"})
    assert client.update_items(pd.DataFrame({"item_id": [third, 7], "price": 99.0})) == {
        "changed": 1,
        "unknown_items": [7],
    }
    assert client.item(third)["price"] == 99
    assert client.popular(n=1, fields="title").title.tolist() == ["back again"]


def test_scenarios_pages_and_experiments(client):
    client.put_scenario("home page", n=3)
    client.put_scenario("best", {"list": "popular"}, n=2, filter="price < 20")
    assert [it["name"] for it in client.scenarios()] == ["best", "home page"]
    assert client.scenario("best")["num_recommendations"] == 2
    variants = [{"name": "bestsellers", "list": "popular"}, {"name": "personal", "n": 3}]
    client.put_experiment("first", scenario="home page", variants=variants)
    page = client.page(["home page", "best"], user=1002)
    assert page.scenario.tolist() == ["home page"] * 3 + ["best"] * 2
    assert page.variant[0] in ("bestsellers", "personal")
    assert page.item_id.is_unique
    assert [it["name"] for it in client.experiment_report("first")["variants"]] == ["bestsellers", "personal"]
    client.promote_experiment("first", "bestsellers")
    assert client.scenario("home page")["list"] == "popular"
    client.put_experiment("second", scenario="best", variants=variants)
    assert client.stop_experiment("second")["ended"] == client.experiment("second")["ended"]
    assert client.delete_experiment("second")["deleted"]
    assert [it["name"] for it in client.experiments()] == ["first"]
    assert client.scenario_report("best")["scenario"] == "best"
    assert client.delete_scenario("best")["deleted"]
    assert len(alsike.Client(client._http.url, client.token(1002)).page("home page")) == 3
    assert client.manifest["users"] == 300


def test_an_event_whose_reply_is_lost_counts_once(server, client):
    with proxy(server, [HANG_UP, Reply(503, {"detail": "busy"}, {"Retry-After": "1"})]) as (flaky, seen):
        assert flaky.add_events({"user_id": 7, "item_id": 2002, "event": "purchase"}) == {
            "accepted": 0,
            "duplicates": 1,
        }
    assert seen[2].arrived - seen[1].arrived >= 1
    client.add_events({"user_id": 8, "item_id": 2002, "event": "purchase"})
    assert client.user(7)["history"][0]["value"] == client.user(8)["history"][0]["value"]


def test_what_may_not_be_stored_can_be_sent_again(server, client):
    with proxy(server, [HANG_UP], retries=0) as (flaky, _), pytest.raises(alsike.ServiceError) as raised:
        flaky.add_events([{"user_id": 7, "item_id": 2002}] * 2001)
    assert client.add_events(raised.value.unsent) == {"accepted": 1, "duplicates": 2000}


def test_a_page_that_may_have_been_recorded_is_not_asked_for_again(server, client):
    client.put_scenario("home", n=3)
    with proxy(server, [HANG_UP, Reply(429, {"detail": "slow down"})]) as (flaky, seen):
        with pytest.raises(alsike.ServiceError, match="no reply"):
            flaky.page("home", user=1002)
        assert len(seen) == 1
        assert len(flaky.page("home", user=1002)) == 3


def test_a_redirect_is_not_followed():
    elsewhere = []
    with (
        serving(lambda request: elsewhere.append(request) or Reply(200, {})) as other,
        serving(lambda request: Reply(307, b"", {"Location": other + request.path})) as url,
        pytest.raises(alsike.ServiceError, match=f"redirects to {other}/popular"),
    ):
        alsike.Client(url, KEY).popular()
    assert elsewhere == []
