"""Changing one item, against starting the server, which builds the index."""

import statistics
import time
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet

from harness.deployment import Deployment
from harness.lab import Lab
from harness.process import MeasurementError
from harness.report import AtLeast, Figure, Row, Unit

CHANGES = 100
PRICE_LIMIT = 100


def rows(lab: Lab, data: str) -> Iterator[Row]:
    events, rng = lab.datasets.events(data), lab.datasets.rng()
    catalogue = lab.new_path("catalogue.parquet")
    prices = rng.uniform(0, PRICE_LIMIT, len(events.item_ids))
    pyarrow.parquet.write_table(pa.table({"item_id": events.item_ids, "price": prices}), catalogue)
    model = lab.plain_model(data, "--catalog", catalogue, iterations=1)
    request = {"user_id": events.user_ids[0].as_py(), "filter": f"price <= {PRICE_LIMIT}"}

    with Deployment(lab.alsike.binary, model.root, lab.new_path("state.db")).serve() as server:
        reply = server.ask("/predict", request)
        start = Figure((time.perf_counter() - server.daemon.started_at) * 1000, "start to first answer")
        for field, value in (("available", False), ("price", 2 * PRICE_LIMIT)):
            patches, lists = [], []
            for _ in range(CHANGES):
                best = reply.recommendations[0]["item_id"]
                response = server.client.call("PATCH", f"/items/{best}", {field: value})
                # The next list is timed too, in case the work was only put off.
                reply = server.ask("/predict", request)
                if response.json()[field] != value or any(item["item_id"] == best for item in reply.recommendations):
                    raise MeasurementError(f"the change of {field} did not take item {best} out of the next list")
                patches.append(response.seconds * 1000)
                lists.append(reply.seconds * 1000)
            patch = Figure(statistics.median(patches), f"the next filtered list: {statistics.median(lists):.3f} ms")
            yield Row(f"Median `PATCH` of `{field}`", Unit.MILLISECONDS, patch, start, AtLeast(20))
