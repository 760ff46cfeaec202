"""`kill -9` of `train`, mostly while it writes its version."""

import random
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.daemon import Daemon
from harness.deployment import QUICK_FIT, Deployment
from harness.process import MeasurementError, environment

# The last line that `train` prints before it writes.
FITTED = "Fitted in"
# One kill in this many falls anywhere before that line.
EARLY_EVERY = 5
ATTEMPTS_PER_KILL = 10


@dataclass
class Outcome:
    kills: int = 0
    while_writing: int = 0
    problems: list[str] = field(default_factory=list)


def kill_during_training(deployment: Deployment, events: Path, kills: int, seed: int) -> Outcome:
    rng, outcome = random.Random(seed), Outcome()
    # A killed run leaves its staging folder behind.
    with TemporaryDirectory(prefix="alsike-staging-") as staging:
        deployment = replace(deployment, variables={**deployment.variables, "TMPDIR": staging})
        checked = {deployment.train(events)}
        fit_seconds, write_seconds = _time_phases(deployment, events)
        with deployment.serve() as server:
            for attempt in range(1, ATTEMPTS_PER_KILL * kills):
                with _start(deployment, events) as trainer:
                    if attempt % EARLY_EVERY == 0:
                        time.sleep(rng.uniform(0, fit_seconds))
                    else:
                        _wait_for_fit(trainer)
                        time.sleep(rng.uniform(0, write_seconds))
                    # A run that finished first does not count.
                    if trainer.kill():
                        outcome.kills += 1
                        outcome.while_writing += FITTED in trainer.log() and "in service" not in trainer.log()
                    elif trainer.process.returncode != 0:
                        outcome.problems.append(f"a later training failed: {trainer.log()}")
                outcome.problems += _problems(deployment, checked)
                if outcome.kills == kills:
                    break
            else:
                raise MeasurementError(f"only {outcome.kills} kills came before the end of training")
            if server.metric("alsike_failed_reloads_total"):
                outcome.problems.append(f"the server was given a broken version: {server.daemon.log()}")
    return outcome


def _start(deployment: Deployment, events: Path) -> Daemon:
    return Daemon(deployment.command("train", events, *QUICK_FIT), environment(deployment.variables))


def _wait_for_fit(trainer: Daemon) -> None:
    trainer.wait_until(lambda: FITTED in trainer.log(), poll_seconds=0.0005)


def _time_phases(deployment: Deployment, events: Path) -> tuple[float, float]:
    with _start(deployment, events) as trainer:
        _wait_for_fit(trainer)
        fitted_at = time.perf_counter()
        trainer.process.wait()
        return fitted_at - trainer.started_at, time.perf_counter() - fitted_at


def _problems(deployment: Deployment, checked: set[str]) -> list[str]:
    """The version in service must load, and so must any other that a rollback could choose."""
    results = [deployment.attempt("recommend", "--user", 0)]
    for version in deployment.versions().keys() - checked:
        checked.add(version)
        results.append(deployment.attempt("models", "use", version))
    return [result.stderr for result in results if result.returncode != 0]
