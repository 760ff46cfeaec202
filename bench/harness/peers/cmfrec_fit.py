"""Fit ratings, with biases, using cmfrec."""

import sys
from pathlib import Path

import scipy.sparse
from cmfrec import CMF

from harness.cores import allowed_cores
from harness.events import read_events, read_ratings
from harness.factors import Factors, Side, write_factors
from harness.peers.timing import reporting
from harness.settings import EXPLICIT_PEER_ITERATIONS, EXPLICIT_REG, FACTORS


def main(events_file: str, out: str) -> None:
    events = read_events(Path(events_file))
    ratings = scipy.sparse.coo_matrix((read_ratings(Path(events_file)), (events.users, events.items)), events.shape)
    model = CMF(
        k=FACTORS,
        lambda_=EXPLICIT_REG,
        scale_lam=True,
        niter=EXPLICIT_PEER_ITERATIONS,
        nthreads=len(allowed_cores()),
        # Both are on by default, and would charge cmfrec for work that the comparison does not need.
        finalize_chol=False,
        precompute_for_predictions=False,
    )
    with reporting("fit_seconds") as figures:
        model.fit(ratings)
        figures["mean_rating"] = float(model.glob_mean_)
    write_factors(Path(out), events, Factors(Side(model.A_, model.user_bias_), Side(model.B_, model.item_bias_)))


if __name__ == "__main__":
    main(*sys.argv[1:])
