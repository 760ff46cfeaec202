"""Five of each fault. `bench/run kills swaps` runs a hundred."""

from pathlib import Path

import pytest

from harness import synthetic, wrk
from harness.deployment import Deployment
from harness.faults.server_kills import kill_during_writes
from harness.faults.swaps import swap_under_load
from harness.faults.trainer_kills import kill_during_training

FAULTS = 5


@pytest.mark.parametrize("place", ["on_disk", "on_postgres"])
def test_killing_the_server_loses_nothing(place: str, events: Path, request: pytest.FixtureRequest) -> None:
    deployment = request.getfixturevalue(place)
    deployment.train(events)
    outcome = kill_during_writes(deployment, FAULTS, seed=1)
    assert outcome.acknowledged_events > 0
    assert (outcome.lost_events, outcome.partial_batches) == (0, 0)


@pytest.mark.parametrize("place", ["on_disk", "on_s3"])
def test_killing_the_trainer_breaks_no_model(place: str, many_events: Path, request: pytest.FixtureRequest) -> None:
    outcome = kill_during_training(request.getfixturevalue(place), many_events, FAULTS, seed=1)
    assert outcome.problems == []
    assert outcome.while_writing > 0


def test_swaps_under_load_fail_no_request(on_disk: Deployment, many_events: Path, tmp_path: Path) -> None:
    user_ids = wrk.write_ids(tmp_path / "user_ids.txt", range(synthetic.SMALL_SHAPE.users))
    outcome = swap_under_load(on_disk, many_events, user_ids, FAULTS)
    assert outcome.requests > 1000
    assert (outcome.failed_requests, outcome.mixed_replies) == (0, 0)
