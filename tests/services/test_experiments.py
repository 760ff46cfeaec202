"""Scenarios, tokens and an experiment on two replicas, through a crash."""

import json
import random
import time
from pathlib import Path

import pandas as pd
import pytest
import requests

from harness.daemon import eventually
from harness.deployment import Deployment
from harness.server import Server

from . import shop

SHOPPERS = 900
AGREE_SECONDS = 2
EXPERIMENT = {"scenario": "home", "variants": [{"name": "bestsellers", "list": "popular"}, {"name": "personal"}]}


def row_of(server: Server, user: str) -> dict:
    return server.client.call("POST", "/page", {"scenarios": ["home"], "user_id": user}).json()["rows"][0]


def go_shopping(servers: list[Server], shoppers: range, rng: random.Random) -> None:
    """Each sees a row on one replica, and perhaps logs in, clicks and buys through the other."""
    for number in shoppers:
        user = f"visitor-{number}"
        if rng.random() < 0.1:
            shop.post_event(rng.choice(servers), user, 0, event="purchase", revenue=500).json()
            time.sleep(0.002)
        row = row_of(rng.choice(servers), user)
        item = rng.choice(row["recommendations"])["item_id"]
        if rng.random() < 0.2:
            rng.choice(servers).client.call("POST", f"/users/user-{number}/merge", {"from": user}).json()
            user = f"user-{number}"
        if rng.random() < 0.5:
            shop.post_event(rng.choice(servers), user, item, event="click", list_id=row["list_id"]).json()
        if rng.random() < (0.4 if row["variant"] == "personal" else 0.1):
            revenue = round(rng.lognormvariate(3, 0.5), 2)
            shop.post_event(rng.choice(servers), user, item, event="purchase", revenue=revenue).json()


def exported(deployment: Deployment, *flags: str) -> pd.DataFrame:
    frame = pd.DataFrame(map(json.loads, deployment.run("state", "export", *flags).splitlines()))
    return frame.assign(timestamp=pd.to_datetime(frame.timestamp, format="ISO8601"))


def test_the_report_agrees_with_pandas_after_a_kill(on_postgres: Deployment, events: Path) -> None:
    on_postgres.train(events)
    rng = random.Random(1)
    with on_postgres.serve() as survivor, on_postgres.serve() as victim:
        survivor.client.call("PUT", "/scenarios/home", {"list": "predict"}).json()
        survivor.client.call("PUT", "/experiments/test", EXPERIMENT).json()
        assert eventually(lambda: victim.client.call("GET", "/experiments/test").status == 200, AGREE_SECONDS)
        go_shopping([survivor, victim], range(SHOPPERS // 2), rng)
        time.sleep(1)
        last_pages = [row_of(victim, f"late-{number}") for number in range(20)]
        assert victim.daemon.kill()
        killed = time.monotonic()
        with on_postgres.serve() as successor:
            go_shopping([survivor, successor], range(SHOPPERS // 2, SHOPPERS), rng)
            row_of(successor, "deleted")
            survivor.client.call("DELETE", "/users/deleted").json()
        time.sleep(max(0, killed + 10.5 - time.monotonic()))
        report = survivor.client.call("GET", "/experiments/test/report").json()
        scenario = survivor.client.call("GET", "/scenarios/home/report").json()

    shown, happened = exported(on_postgres, "--shown"), exported(on_postgres)
    assert (~shown.user_id.str.startswith("late-")).sum() == SHOPPERS, "only the last second is lost"
    assert len(shown) <= SHOPPERS + len(last_pages)
    assert (report["crashes"], report["lost_lists"], report["winner"]) == (1, 0, "personal")

    first = shown.sort_values("timestamp").drop_duplicates("user_id").set_index("user_id")
    later = happened[happened.timestamp >= happened.user_id.map(first.timestamp)]
    purchases = later[later.event == "purchase"]
    clicks = later[later.list_id.isin(shown.list_id)]
    users = first.assign(
        conversion=first.index.isin(purchases.user_id),
        revenue_per_user=purchases.groupby("user_id").revenue.sum().reindex(first.index, fill_value=0),
        click_rate=first.index.isin(clicks.user_id),
    ).groupby("variant")
    expected = users[["conversion", "revenue_per_user", "click_rate"]].mean().assign(users=users.size())
    for variant in report["variants"]:
        assert {key: variant[key] for key in expected} == pytest.approx(expected.loc[variant["name"]].to_dict())
    figures = [scenario[key] for key in ("lists", "clicks", "purchases", "revenue")]
    assert figures == pytest.approx([len(shown) + 1, len(clicks), len(purchases), purchases.revenue.sum()])


def test_scenarios_and_tokens_outlast_swaps_rollbacks_and_restarts(on_postgres: Deployment, events: Path) -> None:
    def listed(server: Server) -> list[int]:
        headers = {"Authorization": f"Bearer {token}"}
        reply = requests.post(f"{server.url}/page", json={"scenarios": ["home"]}, headers=headers, timeout=30)
        return [item["item_id"] for item in reply.json()["rows"][0]["recommendations"]]

    first_version = on_postgres.train(events)
    with on_postgres.serve() as first, on_postgres.serve() as second:
        token = first.client.call("POST", "/tokens", {"user_id": 1}).json()["token"]
        second.client.call("PUT", "/scenarios/home", {"pin": [{"item_id": 7, "position": 1}]}).json()
        before = listed(second)
        version = on_postgres.train(events, "--seed", 9)
        assert eventually(lambda: first.version() == version, 10)
        assert listed(first)[0] == before[0] == 7
        on_postgres.run("models", "rollback")
        assert eventually(lambda: first.version() == first_version, 10)
        assert listed(first) == before
    with on_postgres.serve() as restarted:
        assert listed(restarted) == before
        restarted.client.call("PATCH", "/items", {"items": [{"item_id": 7, "available": False}, {"item_id": 8}]}).json()
        assert 7 not in listed(restarted)
