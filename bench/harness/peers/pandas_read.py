"""Read a CSV of events into a sparse matrix, the quick way in pandas."""

import sys

import pandas as pd
import scipy.sparse

from harness.peers.timing import reporting


def main(events_file: str) -> None:
    with reporting("seconds") as figures:
        frame = pd.read_csv(events_file, engine="pyarrow", dtype_backend="pyarrow")
        (users, _), (items, _) = (pd.factorize(frame[name]) for name in ("user_id", "item_id"))
        figures["pairs"] = scipy.sparse.csr_matrix((frame["count"].to_numpy("float32"), (users, items))).nnz


if __name__ == "__main__":
    main(*sys.argv[1:])
