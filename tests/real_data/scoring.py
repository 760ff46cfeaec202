"""Recall and NDCG of a model's lists, with no code of the product."""

from collections import defaultdict
from collections.abc import Set
from math import log2
from pathlib import Path
from statistics import fmean

import pandas as pd
from conftest import Argument, Run

K = 20

Lists = dict[str, list[str]]


def items_by_user(path: Path) -> Lists:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)
    lists = defaultdict(list)
    for user, item in zip(table["user_id"].astype(str), table["item_id"].astype(str), strict=True):
        lists[user].append(item)
    return lists


def items_of(path: Path) -> set[str]:
    return set().union(*items_by_user(path).values())


def list_all(run: Run, models: Path, *flags: Argument) -> Lists:
    run("recommend", "--all", "-n", K, "--models", models, "--out", models / "lists.parquet", *flags)
    return items_by_user(models / "lists.parquet")


def score(lists: Lists, train: Path, test: Path, counted: Set[str] | None = None) -> dict[str, float]:
    """Means over known users, on the `counted` items that are new to them. By default the items of `train` count."""
    seen, counted = items_by_user(train), items_of(train) if counted is None else counted
    recalls, gains = [], []
    for user, items in items_by_user(test).items():
        if user in seen and (wanted := (set(items) & counted).difference(seen[user])):
            hits = [place for place, item in enumerate(lists[user]) if item in wanted]
            ideal = sum(1 / log2(place + 2) for place in range(min(K, len(wanted))))
            recalls.append(len(hits) / len(wanted))
            gains.append(sum(1 / log2(place + 2) for place in hits) / ideal)
    return {"recall": fmean(recalls), "ndcg": fmean(gains)}


def train_and_score(run: Run, train: Path, test: Path, models: Path, *flags: Argument) -> dict[str, float]:
    run("train", train, "--models", models, *flags)
    return score(list_all(run, models), train, test)
