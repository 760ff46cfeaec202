"""Added columns: a local model beside onnxruntime, and throughput and memory against a mock provider."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from harness.datasets import MissingDataError
from harness.lab import Lab
from harness.process import Finished, MeasurementError, peer_command, run
from harness.report import AtLeast, Check, Figure, Row, Unit
from harness.services import models
from harness.services.provider import Provider, running_provider

REPEATS = 3
LATENCY_SECONDS = 0.1
CONCURRENCY = 16
BATCH = 32
# A run may grow by this much from the smaller table to the larger, for buffers that fill up.
FLAT = 1.25


def _vectors(path: Path) -> NDArray[np.float32]:
    column = pyarrow.parquet.read_table(path)["embedding"].combine_chunks()
    return np.asarray(column.flatten(), np.float32).reshape(len(column), -1)


def _enrich(lab: Lab, table: Path, *flags: str | Path) -> tuple[Finished, NDArray[np.float32]]:
    out = lab.new_path("enriched.parquet")
    return run([lab.alsike.binary, "enrich", table, *flags, "--out", out, "--cache", lab.new_path("cache")]), _vectors(
        out
    )


def local_rows(lab: Lab, _: str) -> Iterator[Row | Check]:
    if "ALSIKE_TEST_DATA" not in os.environ:
        raise MissingDataError("needs ALSIKE_TEST_DATA")
    items = pyarrow.csv.read_csv(Path(os.environ["ALSIKE_TEST_DATA"], "online-retail/items.csv"))
    # Distinct, since alsike would skip repeats.
    titles, reference = lab.new_path("titles.csv"), lab.new_path("reference.npy")
    pyarrow.csv.write_csv(pyarrow.table({"title": items["title"].unique()}), titles)

    runs = [_enrich(lab, titles, "--embed-text", "title") for _ in range(REPEATS)]
    ours = Figure(min(finished.wall_seconds for finished, _ in runs), "the whole command")
    for order, target in (("unsorted", 2), ("sorted", 1)):
        peers = [run(peer_command("onnxruntime_embed", titles, reference, order)) for _ in range(REPEATS)]
        peer = Figure(min(it.reported("seconds") for it in peers), f"onnxruntime, {order} batches of 32")
        yield Row("Embed the Online Retail titles", Unit.SECONDS, ours, peer, AtLeast(target))
    cosine = float((runs[0][1] * np.load(reference)).sum(axis=1).min())
    yield Check("Lowest cosine with onnxruntime", f"{cosine:.6f}", "≥ 0.999", cosine >= 0.999)


def _through_mock(lab: Lab, provider: Provider, rows: int, batch: int, concurrency: int) -> Finished:
    titles = [f"a product of the shop with the number {row}" for row in range(rows)]
    table, config = lab.new_path("items.csv"), lab.new_path("columns.toml")
    pyarrow.csv.write_csv(pyarrow.table({"item_id": np.arange(rows), "title": titles}), table)
    config.write_text(
        f'[[column]]\nname = "embedding"\ntext = "title"\nprovider = "openai"\nmodel = "mock"\n'
        f'endpoint = "{provider.url}/v1"\nbatch_size = {batch}\nconcurrency = {concurrency}\n'
    )
    finished, found = _enrich(lab, table, "--config", config)
    due = np.array([models.embedding(title) for title in titles], np.float32)
    if found.shape != due.shape or not np.allclose(found, due / np.linalg.norm(due, axis=1, keepdims=True), atol=1e-6):
        raise MeasurementError("a row was lost or misplaced")
    return finished


def throughput_rows(lab: Lab, _: str) -> Iterator[Check]:
    rows = round(100_000 * lab.datasets.scale)
    with running_provider() as provider:
        provider.latency = LATENCY_SECONDS
        seconds = _through_mock(lab, provider, rows, BATCH, CONCURRENCY).wall_seconds
    share = rows / BATCH / CONCURRENCY * LATENCY_SECONDS / seconds
    result = f"{share:.1%} ({rows / seconds:,.0f} rows/s, at most {provider.most_at_once} requests at once)"
    met = share >= 0.9 and provider.most_at_once <= CONCURRENCY
    yield Check(f"Throughput, of what {CONCURRENCY} requests at once allow", result, "≥ 90%", met)


def memory_rows(lab: Lab, _: str) -> Iterator[Check]:
    sizes = [round(rows * lab.datasets.scale) for rows in (100_000, 1_000_000)]
    with running_provider() as provider:
        provider.keeps_exchanges = False
        small, large = (_through_mock(lab, provider, rows, 256, 4).peak_bytes / 1e6 for rows in sizes)
    measure = f"Peak memory at {sizes[0]:,} and {sizes[1]:,} rows"
    yield Check(measure, f"{small:.0f} MB and {large:.0f} MB", f"≤ {FLAT}x", large <= FLAT * small)
