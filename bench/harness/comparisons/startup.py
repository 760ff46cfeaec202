"""From starting the server to its first list, against only reading the model's files."""

import statistics
import time
from collections.abc import Iterator

from harness.cores import allowed_cores
from harness.lab import Lab
from harness.process import peer_command, run
from harness.report import AtMost, Figure, Row, Unit
from harness.server import serving

REPEATS = 3


def rows(lab: Lab, data: str) -> Iterator[Row]:
    model = lab.plain_model(data)
    user_id = lab.datasets.events(data).user_ids[0].as_py()
    starts, reads = [], []
    for _ in range(REPEATS):
        reads.append(run(peer_command("pyarrow_read", model.version)).reported("seconds"))
        with serving(lab.alsike.serve_command(model), allowed_cores()) as server:
            server.ask("/predict", {"user_id": user_id})
            starts.append(time.perf_counter() - server.daemon.started_at)
    yield Row(
        "Start to first answer",
        Unit.SECONDS,
        Figure(statistics.median(starts)),
        Figure(statistics.median(reads), "pyarrow reading the files"),
        AtMost(2),
    )
