"""Online Retail's new items and search, from the embeddings of its titles. `pytest -s` shows the figures."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from conftest import Run, Serve, Server
from data_sets import data_set
from http_json import call
from online_retail import scores_with_no_flags, split
from scoring import items_of, list_all, score, train_and_score


@pytest.fixture(scope="module")
def catalog(run: Run, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("enriched")
    items = data_set("online-retail/items.csv")
    run("enrich", items, "--embed-text", "title", "--cache", folder / "cache", "--out", folder / "items.parquet")
    return folder / "items.parquet"


@pytest.fixture(scope="module")
def cold_models(run: Run, catalog: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    models = tmp_path_factory.mktemp("cold")
    run("train", split("cold-")[0], "--catalog", catalog, "--models", models)
    return models


@pytest.fixture(scope="module")
def server(serve: Serve, cold_models: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with serve(cold_models, "--state", tmp_path_factory.mktemp("state") / "state.db") as server:
        yield server


def found(server: Server, route: str, **fields: object) -> list[dict[str, Any]]:
    reply = call(server, "POST", route, {"fields": ["title", "price"], **fields})
    assert reply["source"] == "content"
    return [{"item_id": item["item_id"], **item["fields"]} for item in reply["recommendations"]]


def test_cold_items_are_ranked_among_themselves(run: Run, catalog: Path, cold_models: Path) -> None:
    train, test = split("cold-")
    cold = items_of(test)
    scores = score(list_all(run, cold_models, "--candidates", ",".join(cold)), train, test, cold)
    print(f"\nAmong {len(cold)} cold items: {scores}")
    evaluation = ("evaluate", train, "--test", test, "--catalog", catalog, "--json")
    reported = json.loads(run(*evaluation, "--params", "current", "--models", cold_models).stdout)["cold"]
    assert reported["items"] == len(cold)
    assert {name: reported["among_cold"][name] for name in scores} == pytest.approx(scores, abs=1e-6)
    assert scores["ndcg"] >= 0.36


def test_cold_items_are_not_buried_among_known_ones(run: Run, catalog: Path, tmp_path: Path) -> None:
    purchases, cold_test = split("cold-")
    events, train, known_test = pd.read_parquet(purchases), tmp_path / "train.parquet", tmp_path / "test.parquet"
    pairs = events.groupby(["user_id", "item_id"]).ngroup()
    is_held_out = pairs.isin(pairs.drop_duplicates().sample(frac=0.2, random_state=1))
    events[~is_held_out].to_parquet(train, index=False)
    events[is_held_out].to_parquet(known_test, index=False)

    run("train", train, "--catalog", catalog, "--models", tmp_path / "models")
    lists = list_all(run, tmp_path / "models")
    known, cold = score(lists, train, known_test), score(lists, train, cold_test, items_of(cold_test))
    print(f"\nIn the whole catalogue, known items: {known}; cold items: {cold}")
    assert cold["recall"] >= 0.5 * known["recall"]


def test_embeddings_cost_known_items_little(run: Run, catalog: Path, tmp_path_factory: pytest.TempPathFactory) -> None:
    without = scores_with_no_flags(run, tmp_path_factory.getbasetemp())
    with_them = train_and_score(run, *split(), tmp_path_factory.mktemp("models"), "--catalog", catalog)
    print(f"\nOn the time split, without embeddings: {without}; with them: {with_them}")
    assert with_them["ndcg"] >= 0.99 * without["ndcg"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("something to keep the rain off", ("UMBRELLA", "RAIN", "PARASOL")),
        ("xmas ornament", ("CHRISTMAS", "XMAS")),
        ("timepiece", ("CLOCK",)),
    ],
)
def test_a_text_finds_titles_by_their_meaning(server: Server, text: str, words: tuple[str, ...]) -> None:
    titles = [item["title"] for item in found(server, "/search", text=text)]
    assert sum(any(word in title for word in words) for title in titles) >= 3, titles


def test_a_search_keeps_to_its_filter_and_leans_to_the_user(server: Server) -> None:
    request = {"text": "shopping bag", "filter": "price < 2", "num_recommendations": 10, "include_seen": True}
    user = pd.read_parquet(split("cold-")[0])["user_id"].astype(str).iloc[0]
    plain, personal = found(server, "/search", **request), found(server, "/search", user_id=user, **request)
    assert plain != personal
    for items in (plain, personal):
        assert all(item["price"] < 2 for item in items)
        assert sum("BAG" in item["title"] for item in items) >= 8, items


def test_a_new_item_is_served_at_once(server: Server) -> None:
    call(server, "PUT", "/items/new-hat", {"title": "red wool hat", "price": 9.5})
    neighbours = found(server, "/similar", item_ids=["new-hat"], kind="content")
    assert neighbours == found(server, "/search", text="red wool hat", exclude=["new-hat"])
    assert all(any(word in item["title"] for item in neighbours) for word in ("RED", "WOOL", " HAT")), neighbours
    assert found(server, "/search", text="a crimson woollen cap")[0]["item_id"] == "new-hat"
    reply = call(server, "POST", "/predict", {"history": ["new-hat"]})
    assert (reply["source"], len(reply["recommendations"])) == ("history", 5)
