"""Fit ratings by SGD, using LIBMF."""

import sys
from pathlib import Path

import numpy as np
from libmf import mf

from harness.cores import allowed_cores
from harness.events import read_events, read_ratings
from harness.factors import Factors, Side, write_factors
from harness.peers.timing import reporting
from harness.settings import EXPLICIT_REG, FACTORS, LIBMF_ITERATIONS


def main(events_file: str, out: str) -> None:
    events, ratings = read_events(Path(events_file)), read_ratings(Path(events_file))
    triples = np.column_stack([events.users, events.items, ratings]).astype(np.float32)
    # The bindings' default penalty is L1, which LIBMF's own is not.
    penalties = {"lambda_p1": 0.0, "lambda_q1": 0.0, "lambda_p2": EXPLICIT_REG, "lambda_q2": EXPLICIT_REG}
    model = mf.MF(k=FACTORS, nr_threads=len(allowed_cores()), nr_iters=LIBMF_ITERATIONS, quiet=True, **penalties)
    with reporting("fit_seconds") as figures:
        model.fit(triples)
        figures["mean_rating"] = 0.0
    # A row with no ratings comes back as NaN.
    sides = (Side(np.nan_to_num(side)) for side in (model.p_factors(), model.q_factors()))
    write_factors(Path(out), events, Factors(*sides))


if __name__ == "__main__":
    main(*sys.argv[1:])
