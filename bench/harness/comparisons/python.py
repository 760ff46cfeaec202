"""The Python package beside `implicit`, from the same pandas frame in memory."""

import os
import sys
from collections.abc import Iterator

from harness.alsike import REPOSITORY, Model
from harness.datasets import MissingDataError
from harness.equal_loss import Attempt, first_to_reach
from harness.factors import read_factors
from harness.lab import Lab
from harness.loss import implicit_loss
from harness.process import Command, peer_command, run
from harness.report import AtLeast, Figure, Row, Unit


def _with_wheel(lab: Lab) -> Command:
    """The start of a command that can import the newest wheel."""
    wheel = max((REPOSITORY / "dist").glob("alsike-*.whl"), key=lambda path: path.stat().st_mtime, default=None)
    if wheel is None:
        raise MissingDataError("needs the wheel that scripts/release builds")
    site = lab.new_path("site")
    run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel])
    return ["env", f"PYTHONPATH={site}{os.pathsep}{REPOSITORY / 'bench'}"]


def rows(lab: Lab, data: str) -> Iterator[Row]:
    start = _with_wheel(lab)
    path = lab.datasets.path(data)
    events = lab.datasets.events(data)
    peer = lab.peer_fit("implicit_frame_fit", path)
    peer_loss = implicit_loss(read_factors(peer.factors, events), events)

    def attempt_with(iterations: int) -> Attempt:
        root = lab.new_path("models")
        model = Model(root, run([*start, *peer_command("alsike_frame_fit", path, root, iterations)]))
        return Attempt(model, iterations, implicit_loss(read_factors(model.version, events), events))

    attempt = first_to_reach(peer_loss, attempt_with)
    ours = Figure(attempt.model.training.reported("fit_seconds"), str(attempt))
    theirs = Figure(peer.fit_seconds, f"implicit with its matrix, {peer_loss:.4f}")
    yield Row("Python: frame to model, equal loss", Unit.SECONDS, ours, theirs, AtLeast(15))

    lists = run([*start, *peer_command("frame_lists", path, lab.plain_model(data).root)])
    one, peer_one = (1000 * lists.reported(name) for name in ("one", "peer_one"))
    yield Row("Python: one user's list", Unit.MILLISECONDS, Figure(one), Figure(peer_one, "implicit"), AtLeast(5))
    figures = Figure(lists.reported("all")), Figure(lists.reported("peer_all"), "batched implicit")
    yield Row("Python: all users' lists", Unit.SECONDS, *figures, AtLeast(5))
