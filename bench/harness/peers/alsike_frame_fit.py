"""alsike's side of `implicit_frame_fit`."""

import sys

import pandas as pd

import alsike
from harness.peers.timing import reporting
from harness.settings import ALPHA, FACTORS, REG


def main(events_file: str, out: str, iterations: str) -> None:
    frame = pd.read_parquet(events_file, columns=["user_id", "item_id"])
    with reporting("fit_seconds"):
        model = alsike.train(
            frame, plain=True, factors=FACTORS, alpha=ALPHA, reg=REG, reg_scaling="none", iterations=int(iterations)
        )
    model.save(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
