"""Floors under the quality of default training, scored here with no code of the product."""

import json
from collections import defaultdict
from math import log2
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
from conftest import Run
from data_sets import data_set

K = 20


def items_by_user(path: Path) -> dict[str, list[str]]:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)
    lists = defaultdict(list)
    for user, item in zip(table["user_id"].astype(str), table["item_id"].astype(str), strict=True):
        lists[user].append(item)
    return lists


def score(recommended: Path, train: Path, test: Path) -> dict[str, float]:
    """Mean recall and NDCG over known users, on known items that are new to them."""
    lists, seen = items_by_user(recommended), items_by_user(train)
    known = set().union(*seen.values())
    recalls, gains = [], []
    for user, items in items_by_user(test).items():
        if user in seen and (wanted := known.intersection(items).difference(seen[user])):
            hits = [place for place, item in enumerate(lists[user]) if item in wanted]
            ideal = sum(1 / log2(place + 2) for place in range(min(K, len(wanted))))
            recalls.append(len(hits) / len(wanted))
            gains.append(sum(1 / log2(place + 2) for place in hits) / ideal)
    return {"recall": fmean(recalls), "ndcg": fmean(gains)}


def train_and_score(run: Run, train: Path, test: Path, folder: Path) -> dict[str, float]:
    run("train", train, "--models", folder)
    run("recommend", "--all", "-n", K, "--models", folder, "--out", folder / "lists.parquet")
    return score(folder / "lists.parquet", train, test)


def test_online_retail(run: Run, tmp_path: Path) -> None:
    train, test = data_set("online-retail/train.parquet"), data_set("online-retail/test.parquet")
    scores = train_and_score(run, train, test, tmp_path)
    reported = json.loads(run("evaluate", train, "--test", test, "--json").stdout)["model"]
    assert {name: reported[name] for name in scores} == pytest.approx(scores, abs=1e-6)
    assert scores["ndcg"] >= 0.140


def test_gowalla(run: Run, tmp_path: Path) -> None:
    scores = train_and_score(run, data_set("gowalla/train.csv"), data_set("gowalla/test.csv"), tmp_path)
    assert scores["recall"] >= 0.182
    assert scores["ndcg"] >= 0.149


def test_movielens_ratings(run: Run) -> None:
    films = data_set("ml-latest-small")
    report = run("evaluate", films / "train.parquet", "--test", films / "test.parquet", "--explicit", "--json")
    assert json.loads(report.stdout)["model"]["rmse"] <= 0.845
