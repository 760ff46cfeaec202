"""From an events file to saved factors with irspack: the script that `alsike train` replaces."""

import sys
from pathlib import Path

from irspack import IALSRecommender

from harness.cores import allowed_cores
from harness.events import read_events
from harness.factors import Factors, Side, write_factors
from harness.peers.timing import reporting
from harness.settings import ALPHA, FACTORS, PEER_ITERATIONS, REG


def main(events_file: str, out: str) -> None:
    events = read_events(Path(events_file))
    # With these settings the confidence is 1 + the matrix value and the penalty is unscaled, as in alsike.
    model = IALSRecommender(
        events.matrix(ALPHA),
        n_components=FACTORS,
        alpha0=1,
        nu=0,
        loss_type="ORIGINAL",
        reg=REG,
        train_epochs=PEER_ITERATIONS,
        n_threads=len(allowed_cores()),
    )
    with reporting("fit_seconds"):
        model.learn()
    write_factors(Path(out), events, Factors(Side(model.get_user_embedding()), Side(model.get_item_embedding())))


if __name__ == "__main__":
    main(*sys.argv[1:])
