"""Write every user's list with batched `implicit.recommend`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from harness.cores import allowed_cores
from harness.events import read_events
from harness.peers.implicit_model import load_model
from harness.peers.timing import reporting
from harness.settings import RESULTS

USERS_PER_BATCH = 1000


def main(events_file: str, factors: str, out: str) -> None:
    events = read_events(Path(events_file))
    model, seen = load_model(Path(factors), events), events.matrix()
    # A batch to a thread spreads the matrix product over the cores too, which `implicit`'s own threads do not.
    model.num_threads = 1

    def lists_from(first: int) -> pa.Table:
        users = np.arange(first, min(first + USERS_PER_BATCH, seen.shape[0]))
        items, scores = model.recommend(users, seen[users], N=RESULTS)
        return pa.table(
            {
                "user_id": events.user_ids.take(np.repeat(users, RESULTS)),
                "item_id": events.item_ids.take(items.ravel()),
                "rank": np.tile(np.arange(1, RESULTS + 1), len(users)),
                "score": scores.ravel(),
            }
        )

    with reporting("seconds"), ThreadPoolExecutor(len(allowed_cores())) as pool:
        batches = pool.map(lists_from, range(0, seen.shape[0], USERS_PER_BATCH))
        pyarrow.parquet.write_table(pa.concat_tables(batches), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
