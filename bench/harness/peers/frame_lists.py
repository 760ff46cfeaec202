"""Lists from the same factors: alsike's as pandas frames of ids, and `implicit`'s as arrays of row numbers."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import alsike
from harness.cores import allowed_cores
from harness.events import read_events
from harness.peers.implicit_batch import USERS_PER_BATCH
from harness.peers.implicit_model import load_model
from harness.settings import RESULTS

ROUNDS = 10
CALLS = 500


def seconds(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def main(events_file: str, models: str) -> None:
    events = read_events(Path(events_file))
    seen = events.matrix()
    ours = alsike.load(models, output="pandas")
    peer = load_model(Path(models) / ours.manifest["version"], events)
    ids = events.user_ids.to_pylist()

    # In turns, so that both meet the same state of the machine, but not call by call, which would empty their caches.
    one: list[float] = []
    peer_one: list[float] = []
    for users in np.random.default_rng(1).integers(len(ids), size=(ROUNDS, CALLS)).tolist():
        one += [seconds(ours.recommend, ids[user], n=RESULTS) for user in users]
        peer_one += [seconds(peer.recommend, user, seen[user], N=RESULTS) for user in users]

    # A batch to a thread spreads the matrix product over the cores too, which `implicit`'s own threads do not.
    peer.num_threads = 1
    batches = np.array_split(np.arange(len(ids)), len(ids) // USERS_PER_BATCH + 1)
    with ThreadPoolExecutor(len(allowed_cores())) as pool:
        peer_all = seconds(lambda: list(pool.map(lambda users: peer.recommend(users, seen[users], N=RESULTS), batches)))
    figures = {"one": statistics.median(one), "peer_one": statistics.median(peer_one), "peer_all": peer_all}
    print(json.dumps(figures | {"all": seconds(ours.recommend, n=RESULTS)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
