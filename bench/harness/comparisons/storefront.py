"""What rules, pages and experiments cost, each against the same server without them."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from harness import wrk
from harness.alsike import Model
from harness.cores import server_core
from harness.deployment import Deployment
from harness.lab import Lab
from harness.process import MeasurementError
from harness.report import AtLeast, Figure, Row, Unit
from harness.server import Server
from harness.settings import RESULTS

REQUESTS = 100_000
STORES = 500
STORES_OF_ITEM = 25
BRANDS = 20
BOOSTS = [{"when": "brand = 'b1'", "by": 1.2}, {"when": "on_sale", "by": 1.3}, {"when": "price > 90", "by": 0.8}]
SCENARIOS: dict[str, tuple[str, dict[str, object]]] = {
    "for-you": ("predict", {}),
    "on-sale": ("predict", {"filter": "on_sale"}),
    "trending": ("popular", {"kind": "trending"}),
}

Requests = list[tuple[str, Mapping[str, object]]]


def _catalogue(lab: Lab, data: str) -> Path:
    """Its fields have nothing to do with what sells, so a filter or boost cuts evenly through every list."""
    path = lab.scratch / f"storefront-{data}.parquet"
    if not path.exists():
        ids, rng = lab.datasets.events(data).item_ids, lab.datasets.rng()
        stores = pa.array(rng.integers(STORES, size=len(ids) * STORES_OF_ITEM)).cast(pa.string())
        columns = {
            "item_id": ids,
            "brand": [f"b{brand}" for brand in rng.integers(BRANDS, size=len(ids))],
            "on_sale": rng.random(len(ids)) < 0.2,
            "price": rng.uniform(1, 100, len(ids)).round(2),
            "stores": pa.ListArray.from_arrays(np.arange(len(ids) + 1, dtype=np.int32) * STORES_OF_ITEM, stores),
        }
        pyarrow.parquet.write_table(pa.table(columns), path)
    return path


def _models(lab: Lab, data: str) -> Iterator[tuple[str, Model]]:
    yield "plain", lab.plain_model(data, "--catalog", _catalogue(lab, data))
    yield "default", lab.model(lab.datasets.path(data), "--catalog", _catalogue(lab, data))


def _file(lab: Lab, data: str, requests_of: Callable[[object, int], Requests]) -> Path:
    """The requests of many random users, each with a random store."""
    ids, rng = lab.datasets.events(data).user_ids, lab.datasets.rng()
    users = ids.take(rng.integers(len(ids), size=REQUESTS)).to_pylist()
    asked = zip(users, rng.integers(STORES, size=REQUESTS).tolist(), strict=True)
    requests = (request for user, store in asked for request in requests_of(user, store))
    return wrk.write_requests(lab.new_path("requests.txt"), requests)


def _predict(user: object, **options: object) -> Requests:
    return [("/predict", {"user_id": user, "num_recommendations": RESULTS, **options})]


def rule_rows(lab: Lab, data: str) -> Iterator[Row]:
    pin = [{"item_id": lab.datasets.events(data).item_ids[0].as_py(), "position": 2}]
    conditions = {"`price < :n`, 20 to 100%": "price < :n * 0.16 + 20", "`:n IN stores`, 5%": ":n IN stores"}

    def ruled(condition: str) -> Path:
        return _file(
            lab, data, lambda user, n: _predict(user, filter=condition, params={"n": n}, boost=BOOSTS, pin=pin)
        )

    files = [_file(lab, data, lambda user, _: _predict(user)), *map(ruled, conditions.values())]
    for kind, model in _models(lab, data):
        with Deployment(lab.alsike.binary, model.root).serve(cores=server_core()) as server:
            # Each value's first request reads the catalogue, and the measure is of the steady rate.
            for condition in conditions.values():
                for value in range(STORES):
                    server.ask("/popular", {"filter": condition, "params": {"n": value}})
            bare, *rates = wrk.rates_of_requests(server.url, *files)
        for name, rate in zip(conditions, rates, strict=True):
            measure = f"Three boosts, a pin and {STORES} values of {name}; {kind}, one core"
            yield Row(measure, Unit.REQUESTS_A_SECOND, Figure(rate), Figure(bare, "with none"), AtLeast(0.5))


def _save_scenarios(server: Server) -> None:
    for name, (route, options) in SCENARIOS.items():
        scenario = {"list": route, "num_recommendations": RESULTS, **options}
        server.client.call("PUT", f"/scenarios/{name}", scenario).json()
    server.client.call("PUT", "/scenarios/tested", {"num_recommendations": RESULTS}).json()
    # The variants do the same work as the scenario, so that only the experiment's own cost shows.
    variants = [{"name": "a"}, {"name": "b"}]
    server.client.call("PUT", "/experiments/test", {"scenario": "tested", "variants": variants}).json()


def page_rows(lab: Lab, data: str) -> Iterator[Row]:
    def singly(user: object, _: int) -> Requests:
        fields = {"user_id": user, "num_recommendations": RESULTS}
        return [(f"/{route}", {**fields, **options}) for route, options in SCENARIOS.values()]

    def page_of(*scenarios: str) -> Path:
        return _file(lab, data, lambda user, _: [("/page", {"scenarios": scenarios, "user_id": user})])

    files = [_file(lab, data, singly), page_of(*SCENARIOS), page_of("tested", *list(SCENARIOS)[1:])]
    for kind, model in _models(lab, data):
        with Deployment(lab.alsike.binary, model.root, lab.new_path("state.db")).serve(cores=server_core()) as server:
            _save_scenarios(server)
            single, page, tested = wrk.rates_of_requests(server.url, *files)
            if server.metric("alsike_lost_lists_total"):
                raise MeasurementError("some lists were not recorded")
        three = Figure(single / len(SCENARIOS), "as three requests")
        yield Row(f"A page of three rows; {kind}, one core", Unit.REQUESTS_A_SECOND, Figure(page), three, AtLeast(1))
        measure = f"That page with an experiment; {kind}, one core"
        yield Row(measure, Unit.REQUESTS_A_SECOND, Figure(tested), Figure(page, "with none"), AtLeast(0.8))
