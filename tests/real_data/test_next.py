"""Floors under what comes next, with no flags but the files."""

import json
from pathlib import Path

import pytest
from conftest import Run
from data_sets import data_set


def evaluated(run: Run, folder: Path, *flags: str) -> dict:
    return json.loads(
        run("evaluate", folder / "train.parquet", "--test", folder / "test.parquet", "--json", *flags).stdout
    )


@pytest.mark.parametrize(("name", "floor"), [("ml-1m", 0.185), ("beauty", 0.070)])
def test_the_next_item(run: Run, name: str, floor: float) -> None:
    assert evaluated(run, data_set(name), "-k", "10")["model"]["ndcg"] >= floor


def test_buying_again_beats_the_most_bought(run: Run) -> None:
    report = evaluated(run, data_set("online-retail"), "--repeats")
    assert report["model"]["ndcg"] >= max(0.365, report["baselines"]["most_bought"]["ndcg"])
