"""The p99 of a filtered `/predict` over HTTP, against one unfiltered `implicit.recommend` call."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from harness.cores import client_core, pinned_to, server_core
from harness.lab import Lab
from harness.process import MeasurementError, peer_command, run
from harness.report import AtLeast, Figure, Row, Unit
from harness.server import Server, serving
from harness.settings import RESULTS

PASSING_SHARES = (0.5, 0.01, 0.0001)
REQUESTS = 1000
LIMIT_SECONDS = 15


@dataclass(frozen=True)
class PriceBand:
    """Every item has a different price, so a band passes exactly as many items as it is cents wide."""

    lowest_cents: int
    width: int

    def filter_text(self) -> str:
        # Bounds on half cents leave no doubt about rounding.
        low = self.lowest_cents - 0.5
        return f"price > {low / 100:.3f} AND price < {(low + self.width) / 100:.3f}"

    def holds(self, cents: int) -> bool:
        return self.lowest_cents <= cents < self.lowest_cents + self.width


@dataclass(frozen=True)
class Shop:
    user_ids: list[object]
    cents_by_item: dict[str, int]


def rows(lab: Lab, data: str) -> Iterator[Row]:
    events, rng = lab.datasets.events(data), lab.datasets.rng()
    items = len(events.item_ids)
    cents = rng.permutation(items) + 1
    catalogue = lab.new_path("catalogue.parquet")
    pyarrow.parquet.write_table(pa.table({"item_id": events.item_ids, "price": cents / 100}), catalogue)
    shop = Shop(
        events.user_ids.to_pylist(), dict(zip(map(str, events.item_ids.to_pylist()), cents.tolist(), strict=True))
    )
    model = lab.plain_model(data, "--catalog", catalogue)

    with pinned_to(server_core()):
        call = run(peer_command("implicit_call", lab.datasets.path(data), model.version))
    peer = Figure(call.reported("seconds") * 1000, "one implicit.recommend call")

    with serving(lab.alsike.serve_command(model), server_core()) as server:
        for share in PASSING_SHARES:
            width = max(1, round(items * share))
            starts = rng.permutation(items - width + 1)[: REQUESTS + 1] + 1
            reused, *new = (PriceBand(start, width) for start in starts.tolist())
            _p99(server, shop, [reused], rng)
            for kind, bands, target in (("reused", [reused] * REQUESTS, AtLeast(10)), ("new", new, AtLeast(1))):
                measure = f"p99 of a {kind} filter passing {share * 100:g}%, one core"
                yield Row(measure, Unit.MILLISECONDS, _p99(server, shop, bands, rng), peer, target)


def _p99(server: Server, shop: Shop, bands: list[PriceBand], rng: np.random.Generator) -> Figure:
    seconds = []
    deadline = time.perf_counter() + LIMIT_SECONDS
    with pinned_to(client_core()):
        for band in bands:
            request = {"user_id": shop.user_ids[rng.integers(len(shop.user_ids))], "filter": band.filter_text()}
            reply = server.ask("/predict", request)
            passing = [band.holds(shop.cents_by_item[str(item["item_id"])]) for item in reply.recommendations]
            # A narrow band can run short for a user who has seen its items.
            if not all(passing) or (len(passing) < RESULTS and band.width > 5 * RESULTS):
                raise MeasurementError(f"a wrong list for {request}: {reply}")
            seconds.append(reply.seconds)
            if time.perf_counter() > deadline:
                break
    return Figure(float(np.percentile(seconds, 99)) * 1000, f"{len(seconds)} requests")
