"""Kills and swaps, at their full counts."""

import sys
from collections.abc import Iterator

from harness.deployment import Deployment
from harness.faults.server_kills import kill_during_writes
from harness.faults.swaps import swap_under_load
from harness.faults.trainer_kills import kill_during_training
from harness.lab import Lab
from harness.report import AtMost, Check, Figure, Row, Unit
from harness.services.postgres import running_postgres
from harness.services.s3 import running_s3


def kill_rows(lab: Lab, data: str) -> Iterator[Check]:
    binary = lab.alsike.binary
    yield _server_kills(lab, data, "SQLite", Deployment(binary, lab.new_path("models")))
    with running_postgres() as postgres:
        deployment = Deployment(binary, lab.new_path("models"), postgres.new_database())
        yield _server_kills(lab, data, "PostgreSQL", deployment)
    yield _trainer_kills(lab, data, "disk", Deployment(binary, lab.new_path("models")))
    with running_s3() as bucket:
        yield _trainer_kills(lab, data, "S3", Deployment(binary, bucket.url("models"), variables=bucket.variables))


def swap_rows(lab: Lab, data: str) -> Iterator[Row | Check]:
    deployment = Deployment(lab.alsike.binary, lab.new_path("models"))
    outcome = swap_under_load(deployment, lab.datasets.path(data), lab.user_ids_file(data), lab.faults)
    yield Check(
        f"{lab.faults} swaps under load",
        f"{outcome.failed_requests} of {outcome.requests:,} requests failed; {outcome.mixed_replies} mixed replies",
        "none",
        met=outcome.failed_requests == outcome.mixed_replies == 0,
    )
    after, before = Figure(outcome.bytes_after / 1e6), Figure(outcome.bytes_before / 1e6, "before them")
    yield Row(f"Memory after {lab.faults} swaps", Unit.MEGABYTES, after, before, AtMost(1.25))


def _server_kills(lab: Lab, data: str, store: str, deployment: Deployment) -> Check:
    deployment.train(lab.datasets.path(data))
    outcome = kill_during_writes(deployment, lab.faults, lab.datasets.seed)
    lost = f"{outcome.lost_events} of {outcome.acknowledged_events:,} acknowledged events lost"
    return Check(
        f"{lab.faults} kills during writes, {store}",
        f"{lost}; {outcome.partial_batches} partial batches",
        "none",
        met=outcome.lost_events == outcome.partial_batches == 0,
    )


def _trainer_kills(lab: Lab, data: str, place: str, deployment: Deployment) -> Check:
    outcome = kill_during_training(deployment, lab.datasets.path(data), lab.faults, lab.datasets.seed)
    for problem in outcome.problems:
        print(problem, file=sys.stderr)
    return Check(
        f"{outcome.kills} kills during training, {place}",
        f"{len(outcome.problems)} broken models ({outcome.while_writing} kills while writing)",
        "none",
        met=not outcome.problems,
    )
