"""The median time of one `implicit.recommend` call, with no HTTP and no filter."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from harness.events import read_events
from harness.peers.implicit_model import load_model
from harness.settings import RESULTS

CALLS = 100


def main(events_file: str, factors: str) -> None:
    events = read_events(Path(events_file))
    model, seen = load_model(Path(factors), events), events.matrix()

    def seconds_for(user: int) -> float:
        row = seen[user]
        start = time.perf_counter()
        model.recommend(user, row, N=RESULTS)
        return time.perf_counter() - start

    users = np.random.default_rng(1).integers(seen.shape[0], size=CALLS).tolist()
    print(json.dumps({"seconds": statistics.median(map(seconds_for, users))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
