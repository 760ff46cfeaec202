"""Lists for every user, written to a file."""

from collections.abc import Iterator

import pyarrow.parquet

from harness.lab import Lab
from harness.process import MeasurementError, peer_command, run
from harness.report import AtLeast, Figure, Row, Unit
from harness.settings import RESULTS


def rows(lab: Lab, data: str) -> Iterator[Row]:
    model, out = lab.plain_model(data), lab.new_path("lists.parquet")
    ours = run([lab.alsike.binary, "recommend", "--models", model.root, "--all", "-n", RESULTS, "--out", out])

    seen = lab.datasets.events(data).matrix()
    expected = (seen.shape[1] - seen.getnnz(axis=1)).clip(max=RESULTS).sum()
    if (written := pyarrow.parquet.read_metadata(out).num_rows) != expected:
        raise MeasurementError(f"alsike wrote {written} rows where {expected} were due")

    peer = run(peer_command("implicit_batch", lab.datasets.path(data), model.version, lab.new_path("lists.parquet")))
    yield Row(
        "`recommend --all`",
        Unit.SECONDS,
        Figure(ours.wall_seconds),
        Figure(peer.reported("seconds"), "batched implicit"),
        AtLeast(5),
    )
