"""Exact `/search` by a vector over HTTP, against faiss's `IndexFlatIP` in process, on the same core."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from harness.client import Reply
from harness.comparisons.memory import MEGABYTE
from harness.cores import client_core, pinned_to, server_core
from harness.factors import features_column
from harness.lab import Lab
from harness.process import MeasurementError, peer_command, run
from harness.report import AtLeast, Figure, Row, Unit
from harness.server import serving

ITEMS = 1_000_000
WIDTH = 384
# With fewer than 128,000 values in a batch, faiss would not use its matrix product.
QUERIES = 400
PEER_SINGLE_QUERIES = 50
ROWS_A_GROUP = 50_000
# Items whose scores are this close may change places, as the two sides sum in different orders.
ROUNDING = 1e-6


def rows(lab: Lab, data: str) -> Iterator[Row]:
    item_ids = _with_new_items(lab.datasets.events(data).item_ids, round(ITEMS * lab.datasets.scale))
    rng = lab.datasets.rng()
    catalogue, queries_file = lab.new_path("catalogue.parquet"), lab.new_path("queries.npy")
    _write_catalogue(catalogue, item_ids, rng)
    queries = _unit_vectors(QUERIES, rng)
    np.save(queries_file, queries)
    model = lab.plain_model(data, "--catalog", catalogue)

    with pinned_to(server_core()):
        peer = json.loads(run(peer_command("faiss_search", catalogue, queries_file, PEER_SINGLE_QUERIES)).stdout)
    with serving(lab.alsike.serve_command(model), server_core()) as server, pinned_to(client_core()):
        replies = [server.ask("/search", {"vector": query.tolist()}) for query in queries]
        resident_bytes = server.daemon.resident_bytes()
    for reply, peer_rows, scores in zip(replies, peer["rows"], peer["scores"], strict=True):
        _check_agreement(reply, [str(item) for item in item_ids.take(peer_rows).to_pylist()], scores)

    training = f"{model.training.wall_seconds:.0f} s and {model.training.peak_bytes / MEGABYTE:,.0f} MB"
    costs = f"serving takes {resident_bytes / MEGABYTE:,.0f} MB, and training took {training}"
    own = Figure(statistics.median(reply.seconds for reply in replies) * 1000, costs)
    batched = f"{peer['batched_seconds'] * 1000:.1f} ms a query in a batch of {QUERIES}"
    measure = f"Median exact search of {len(item_ids):,} embeddings of {WIDTH} values, one core"
    yield Row(measure, Unit.MILLISECONDS, own, Figure(peer["single_seconds"] * 1000, f"faiss; {batched}"), AtLeast(3))


def _with_new_items(item_ids: pa.Array, count: int) -> pa.Array:
    """Items with no events make up the count."""
    known = item_ids.to_numpy()
    return pa.array(np.concatenate([known, known.max() + 1 + np.arange(count - len(known))]))


def _unit_vectors(count: int, rng: np.random.Generator) -> NDArray[np.float32]:
    vectors = rng.standard_normal((count, WIDTH), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def _write_catalogue(path: Path, item_ids: pa.Array, rng: np.random.Generator) -> None:
    schema = pa.schema({"item_id": item_ids.type, "embedding": pa.list_(pa.float32())})
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for start in range(0, len(item_ids), ROWS_A_GROUP):
            ids = item_ids.slice(start, ROWS_A_GROUP)
            writer.write_table(pa.table([ids, features_column(_unit_vectors(len(ids), rng))], schema=schema))


def _check_agreement(reply: Reply, items: list[str], scores: list[float]) -> None:
    expected = dict(zip(items, scores, strict=True))
    for entry, score in zip(reply.recommendations, scores, strict=True):
        # An item that the peer lacks must tie with its last.
        peer_score = expected.get(str(entry["item_id"]), scores[-1])
        if max(abs(entry["score"] - score), abs(entry["score"] - peer_score)) > ROUNDING:
            raise MeasurementError(f"the lists differ: {reply.recommendations} against {expected}")
