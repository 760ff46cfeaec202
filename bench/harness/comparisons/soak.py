"""Reads, writes and reloads together, for long enough to show a leak."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness.client import Client
from harness.deployment import Deployment
from harness.lab import Lab
from harness.report import Check

SECONDS = 20 * 60
TRAIN_EVERY_SECONDS = 30
CLIENTS = 3
PAUSE_SECONDS = 0.005
WIDTH = 32
NEW_ITEMS = 500
ALLOWED_GROWTH = 1.5

Request = tuple[str, str, Mapping[str, object] | None]


def _vector(rng: random.Random) -> list[float]:
    return [round(rng.gauss(0, 1), 3) for _ in range(WIDTH)]


def _request(rng: random.Random, users: list[int], items: list[int]) -> Request:
    user, item, new_item = rng.choice(users), rng.choice(items), 10**9 + rng.randrange(NEW_ITEMS)
    makers: list[tuple[int, Callable[[], Request]]] = [
        (40, lambda: ("POST", "/predict", {"user_id": user, "filter": f"price < {rng.randrange(100)}"})),
        (10, lambda: ("POST", "/predict", {"history": [item, new_item], "explain": True, "diversity": 0.3})),
        (10, lambda: ("POST", "/similar", {"item_ids": [item], "kind": rng.choice(["taste", "together", "content"])})),
        (10, lambda: ("POST", "/search", {"vector": _vector(rng), "user_id": user})),
        (20, lambda: ("POST", "/events", {"events": [{"user_id": user, "item_id": it} for it in (item, new_item)]})),
        (5, lambda: ("PATCH", f"/items/{item}", {"available": rng.random() < 0.9})),
        (4, lambda: ("PUT", f"/items/{new_item}", {"price": rng.randrange(100), "embedding": _vector(rng)})),
        (1, lambda: ("DELETE", f"/users/{user}", None)),
    ]
    return rng.choices([maker for _, maker in makers], [weight for weight, _ in makers])[0]()


def rows(lab: Lab, data: str) -> Iterator[Check]:
    events, catalog, rng = lab.datasets.events(data), lab.new_path("items.csv"), random.Random(lab.datasets.seed)
    users, items = events.user_ids.to_pylist(), events.item_ids.to_pylist()
    catalog.write_text("item_id,price,embedding\n" + "".join(f'{it},{it % 100},"{_vector(rng)}"\n' for it in items))
    deployment = Deployment(lab.alsike.binary, lab.new_path("models"))
    training = (lab.datasets.path(data), "--catalog", catalog, "--force")
    deployment.train(*training)
    end = time.monotonic() + SECONDS * lab.datasets.scale

    def ask(port: int, seed: int) -> Counter[int]:
        statuses, own = Counter[int](), random.Random(seed)
        with Client(port) as client:
            while time.monotonic() < end:
                statuses[client.call(*_request(own, users, items)).status] += 1
                time.sleep(PAUSE_SECONDS)
        return statuses

    with deployment.serve() as server, ThreadPoolExecutor(CLIENTS) as pool:
        clients, megabytes = [pool.submit(ask, server.port, seed) for seed in range(CLIENTS)], []
        while time.monotonic() < end:
            time.sleep(TRAIN_EVERY_SECONDS)
            megabytes.append(server.daemon.resident_bytes() / 1e6)
            deployment.train(*training)
        statuses = sum((client.result() for client in clients), Counter[int]())
        reloads = server.metric("alsike_reloads_total")
    quarter = max(1, len(megabytes) // 4)
    early, late = median(megabytes[:quarter]), median(megabytes[-quarter:])
    result = f"replies by status {dict(statuses)}; {reloads:.0f} reloads; {early:.0f} MB early, {late:.0f} MB late"
    is_met = set(statuses) == {200} and late <= ALLOWED_GROWTH * early
    yield Check("Mixed reads, writes and reloads", result, "all 200, and memory within 50%", is_met)
