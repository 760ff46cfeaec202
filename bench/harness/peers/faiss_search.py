"""Exact search by faiss's `IndexFlatIP`, in process: one query at a time, and then a batch."""

import json
import statistics
import sys
import time

import faiss
import numpy as np
import pyarrow.parquet

from harness.settings import RESULTS


def main(catalogue: str, queries_file: str, singles: str) -> None:
    queries = np.load(queries_file)
    index = faiss.IndexFlatIP(queries.shape[1])
    for batch in pyarrow.parquet.ParquetFile(catalogue).iter_batches(columns=["embedding"]):
        index.add(batch["embedding"].flatten().to_numpy().reshape(len(batch), -1))

    def seconds_for(row: int) -> float:
        start = time.perf_counter()
        index.search(queries[row : row + 1], RESULTS)
        return time.perf_counter() - start

    single_seconds = statistics.median(map(seconds_for, range(int(singles))))
    start = time.perf_counter()
    scores, rows = index.search(queries, RESULTS)
    batched_seconds = (time.perf_counter() - start) / len(queries)
    figures = {"single_seconds": single_seconds, "batched_seconds": batched_seconds}
    print(json.dumps({**figures, "rows": rows.tolist(), "scores": scores.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
