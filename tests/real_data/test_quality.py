"""Floors under the quality of default training."""

import json
from pathlib import Path

import pytest
from conftest import Run
from data_sets import data_set
from online_retail import scores_with_no_flags, split
from scoring import train_and_score


def test_online_retail(run: Run, tmp_path_factory: pytest.TempPathFactory) -> None:
    (train, test), scores = split(), scores_with_no_flags(run, tmp_path_factory.getbasetemp())
    reported = json.loads(run("evaluate", train, "--test", test, "--json").stdout)["model"]
    assert {name: reported[name] for name in scores} == pytest.approx(scores, abs=1e-6)
    assert scores["ndcg"] >= 0.170


def test_gowalla(run: Run, tmp_path: Path) -> None:
    scores = train_and_score(run, data_set("gowalla/train.csv"), data_set("gowalla/test.csv"), tmp_path)
    assert scores["recall"] >= 0.186
    assert scores["ndcg"] >= 0.151


def test_movielens_ratings(run: Run) -> None:
    films = data_set("ml-latest-small")
    report = run("evaluate", films / "train.parquet", "--test", films / "test.parquet", "--explicit", "--json")
    assert json.loads(report.stdout)["model"]["rmse"] <= 0.832
