"""Fit `implicit` on a pandas frame, with the numbering of ids and the matrix that this takes."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.events import Events
from harness.factors import Factors, Side, write_factors
from harness.peers.implicit_model import CONFIDENCE, matched_model
from harness.peers.timing import reporting


def main(events_file: str, out: str) -> None:
    frame = pd.read_parquet(events_file, columns=["user_id", "item_id"])
    model = matched_model()
    with reporting("fit_seconds"):
        users, user_ids = pd.factorize(frame["user_id"])
        items, item_ids = pd.factorize(frame["item_id"])
        events = Events(pa.array(user_ids), pa.array(item_ids), users.astype(np.int32), items.astype(np.int32))
        model.fit(events.matrix(CONFIDENCE), show_progress=False)
    write_factors(Path(out), events, Factors(Side(model.user_factors), Side(model.item_factors)))


if __name__ == "__main__":
    main(*sys.argv[1:])
