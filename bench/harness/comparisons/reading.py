"""From a CSV with string ids to events that are numbered, grouped by user and sorted."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv

from harness.events import read_ratings
from harness.lab import Lab
from harness.process import MeasurementError, peer_command, run
from harness.report import AtLeast, Figure, Row, Unit


def rows(lab: Lab, data: str) -> Iterator[Row]:
    events, rng, path = lab.datasets.events(data), lab.datasets.rng(), lab.new_path("events.csv")
    users = pa.array([rng.bytes(8).hex() for _ in events.user_ids])
    items = pa.array([f"SKU-{item}" for item in events.item_ids.to_pylist()])
    counts = read_ratings(lab.datasets.path(data))
    table = pa.table({"user_id": users.take(events.users), "item_id": items.take(events.items), "count": counts})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))

    manifest = lab.model(path, "--plain", "--factors", 1, "--iterations", 1).manifest()
    peer = run(peer_command("pandas_read", path))
    path.unlink()
    if manifest["pairs"] != peer.reported("pairs"):
        raise MeasurementError("the two sides read different matrices")
    yield Row(
        "CSV to sparse matrix, string ids",
        Unit.SECONDS,
        Figure(manifest["timings"]["read_seconds"]),
        Figure(peer.reported("seconds"), "pandas with pyarrow, and scipy"),
        AtLeast(1),
    )
