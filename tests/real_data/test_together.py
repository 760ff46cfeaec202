"""Bought together, with one item of each later basket hidden."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from conftest import Run, Serve, Server
from data_sets import data_set
from http_json import call
from scipy.sparse import csr_array

K = 10
CASES = 3000
BEST_SELLERS = 500
LINES = ["user", "basket", "item"]


def together(server: Server, cart: Sequence[str], count: int) -> list[str]:
    reply = call(server, "POST", "/similar", {"item_ids": cart, "kind": "together", "num_recommendations": count})
    return [str(entry["item_id"]) for entry in reply["recommendations"]]


def incidence(lines: pd.DataFrame, group: str, items: pd.Index) -> csr_array:
    pairs = lines[[group, "item"]].dropna().drop_duplicates()
    return csr_array((np.ones(len(pairs)), (pd.factorize(pairs[group])[0], items.get_indexer(pairs["item"]))))


def recalls(server: Server, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Of the product, and of three baselines that are computed here."""
    items = pd.Index(train.dropna()["item"].unique())
    train, test = train[train["item"].isin(items)], test[test["item"].isin(items)]
    baskets, users = incidence(train, "basket", items), incidence(train, "user", items)
    baskets_of, users_of = baskets.T.tocsr(), users.T.tocsr()
    lengths = np.sqrt(users.sum(axis=0))
    draw = random.Random(1)
    later = [sorted(set(basket)) for _, basket in test.groupby("basket")["item"] if 1 < len(set(basket)) <= 1000]
    later = draw.sample(later, min(CASES, len(later)))
    hits = Counter()
    for basket in later:
        hidden = basket.pop(draw.randrange(len(basket)))
        cart = np.zeros(len(items))
        cart[items.get_indexer(basket)] = 1
        scores = {
            "popular": np.diff(baskets_of.indptr).astype(float),
            "counts": baskets_of @ (baskets @ cart),
            "cosine of users": users_of @ (users @ (cart / lengths)) / lengths,
        }
        for name, score in scores.items():
            hits[name] += hidden in items[np.argpartition(np.where(cart, 1, -score), K)[:K]]
        hits["alsike"] += hidden in together(server, basket, K)
    return {name: count / len(later) for name, count in hits.items()}


def assert_best(found: dict[str, float], floor: float) -> None:
    assert max(found, key=found.get) == "alsike"
    assert found["alsike"] >= floor


def test_a_grocer(run: Run, serve: Serve, tmp_path: Path) -> None:
    paths = [data_set(f"complete-journey/{part}.parquet") for part in ("train", "test")]
    train, test = (
        pd.read_parquet(path, columns=["user_id", "basket_id", "item_id"]).astype(str).set_axis(LINES, axis=1)
        for path in paths
    )
    run("train", paths[0], "--models", tmp_path)
    with serve(tmp_path) as server:
        best_sellers = train["item"].value_counts().index[:BEST_SELLERS]
        shown = Counter(other for item in best_sellers for other in together(server, [item], 5))
        assert shown.total() >= 0.98 * 5 * BEST_SELLERS
        assert max(shown.values()) <= 0.15 * BEST_SELLERS
        assert_best(recalls(server, train, test), 0.11)


def test_a_gift_shop_with_invoices_that_have_no_customer(run: Run, serve: Serve, tmp_path: Path) -> None:
    days = sorted(data_set("online-retail/by-day").glob("*.csv"))
    earlier = [day for day in days if day.stem < "2011-11-01"]

    def sales(files: Sequence[Path]) -> pd.DataFrame:
        lines = pd.concat(pd.read_csv(file, dtype=str) for file in files)
        sold = lines[lines["Quantity"].astype(int) > 0]
        return sold[["CustomerID", "InvoiceNo", "StockCode"]].set_axis(LINES, axis=1)

    run("train", *earlier, "--models", tmp_path)
    with serve(tmp_path) as server:
        assert_best(recalls(server, sales(earlier), sales(days[len(earlier) :])), 0.24)
