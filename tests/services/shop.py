"""A small shop's data, and the questions that the tests ask about it."""

import random
from collections.abc import Iterable
from http import HTTPStatus

from harness.client import Response
from harness.deployment import Deployment
from harness.server import Server

USERS = range(40)
ITEMS = range(30)
ITEMS_PER_USER = 6


def events_csv(users: Iterable[int] = USERS) -> str:
    rows = (
        f"{user},{item},{1 + item % 3},2024-03-{1 + item:02} 10:00:00+02\n"
        for user in users
        for item in random.Random(user).sample(ITEMS, ITEMS_PER_USER)
    )
    return "user_id,item_id,count,timestamp\n" + "".join(rows)


def catalog_csv() -> str:
    return "item_id,price\n" + "".join(f"{item},{item}\n" for item in ITEMS)


def post_event(server: Server, user: int | str, item: int, **fields: object) -> Response:
    return server.client.call("POST", "/events", {"events": [{"user_id": user, "item_id": item, **fields}]})


def listed(server: Server, user: int | str, **fields: object) -> list[int]:
    return [item["item_id"] for item in server.ask("/predict", {"user_id": user, **fields}).recommendations]


def history(server: Server, user: int | str) -> dict[int, float]:
    response = server.client.call("GET", f"/users/{user}")
    if response.status == HTTPStatus.NOT_FOUND:
        return {}
    return {entry["item_id"]: entry["value"] for entry in response.json()["history"]}


def all_lists(deployment: Deployment) -> str:
    lists = deployment.run("recommend", "--all")
    assert len(lists.splitlines()) >= len(USERS)
    return lists
