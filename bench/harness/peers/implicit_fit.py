"""Fit `implicit`, with `settings` either "matched" to alsike's or the library's own "default"."""

import sys
from pathlib import Path

from implicit.cpu.als import AlternatingLeastSquares

from harness.cores import allowed_cores
from harness.events import read_events
from harness.factors import Factors, Side, write_factors
from harness.peers.implicit_model import CONFIDENCE, matched_model
from harness.peers.timing import reporting


def main(events_file: str, out: str, settings: str) -> None:
    events = read_events(Path(events_file))
    if settings == "default":
        model, matrix = AlternatingLeastSquares(num_threads=len(allowed_cores()), random_state=1), events.matrix()
    else:
        model, matrix = matched_model(), events.matrix(CONFIDENCE)
    with reporting("fit_seconds"):
        model.fit(matrix, show_progress=False)
    write_factors(Path(out), events, Factors(Side(model.user_factors), Side(model.item_factors)))


if __name__ == "__main__":
    main(*sys.argv[1:])
