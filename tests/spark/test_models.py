"""Models both ways: what MLlib saved is served, and what alsike exports is loaded by Spark."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import requests
from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import DataFrame, SparkSession

from harness import mllib
from harness.deployment import Deployment
from harness.server import Server
from harness.settings import ALPHA

from .twins import FACTORS

Lists = Mapping[int, list[tuple[int, float]]]

LENGTH = 10
TOLERANCE = 1e-4
IMPLICIT_FLAGS = ("--implicit-prefs", "true", "--reg", mllib.REG, "--alpha", ALPHA)


def spark_lists(model: ALSModel) -> Lists:
    users = model.userFactors.selectExpr("id AS user_id").where("id % 20 = 0")
    return {user: [tuple(it) for it in items] for user, items in model.recommendForUserSubset(users, LENGTH).collect()}


def assert_same_list(server: Server, question: Mapping[str, object], due: list[tuple[int, float]]) -> float:
    """Gives the largest gap between scores."""
    found = server.ask("/predict", {**question, "include_seen": True}).recommendations
    assert [it["item_id"] for it in found] == [item for item, _ in due]
    gap = max(abs(it["score"] - score) for it, (_, score) in zip(found, due, strict=True))
    assert gap <= TOLERANCE
    return gap


def assert_same_lists(server: Server, lists: Lists) -> None:
    assert len(lists) > 50
    print("largest gap:", max(assert_same_list(server, {"user_id": user}, due) for user, due in lists.items()))


def history_of(user: int, ratings_file: Path) -> list[dict[str, float]]:
    return pyarrow.parquet.read_table(ratings_file, filters=[("user_id", "=", user)]).to_pylist()


def contents(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.fixture(scope="module")
def saved(implicit_model: ALSModel, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("saved") / "als_model"
    implicit_model.save(str(folder))
    return folder


@pytest.fixture(scope="module")
def lists(implicit_model: ALSModel) -> Lists:
    return spark_lists(implicit_model)


def test_a_saved_folder_is_served_as_it_is_and_left_alone(binary: Path, saved: Path, lists: Lists) -> None:
    before, (user, [(item, _), *_]) = contents(saved), next(iter(lists.items()))
    with Deployment(binary, saved).serve() as server:
        assert_same_lists(server, lists)
        for question in ({"history": [item]}, {"user_id": user, "explain": True}):
            refusal = server.client.call("POST", "/predict", question)
            assert refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY
            assert "--implicit-prefs" in refusal.text
        assert server.client.call("POST", "/events", {"events": [{"user_id": user, "item_id": item}]}).status >= 400
    assert contents(saved) == before


def test_an_unknown_user_gets_the_list_of_the_mean_user(binary: Path, saved: Path) -> None:
    users, items = (pyarrow.parquet.read_table(saved / f"{side}Factors") for side in ("user", "item"))
    scores = np.array(items["features"].to_pylist()) @ np.mean(users["features"].to_pylist(), axis=0)
    with Deployment(binary, saved).serve() as server:
        reply = server.ask("/predict", {"user_id": "nobody"})
    assert reply.source == "popular"
    assert [it["item_id"] for it in reply.recommendations] == items["id"].take(np.argsort(-scores)[:LENGTH]).to_pylist()


def test_an_import_with_events_leaves_out_what_was_seen_and_solves_users_as_spark_did(
    binary: Path, saved: Path, lists: Lists, ratings_file: Path, tmp_path: Path
) -> None:
    deployment = Deployment(binary, tmp_path / "models")
    deployment.run("import", "spark", saved, *IMPLICIT_FLAGS, "--events", ratings_file, "--value-column", "none")
    with deployment.serve() as server:
        assert_same_lists(server, lists)
        for user in list(lists)[:5]:
            seen = [row["item_id"] for row in history_of(user, ratings_file)]
            assert not {it["item_id"] for it in server.ask("/predict", {"user_id": user}).recommendations} & set(seen)
            # MLlib ends on the users' half-step, so the same history has to give the same list.
            assert_same_list(server, {"history": seen}, lists[user])


def test_an_explicit_model_is_imported(binary: Path, ratings: DataFrame, ratings_file: Path, tmp_path: Path) -> None:
    als = ALS(rank=FACTORS, maxIter=1, regParam=0.2, userCol="user_id", itemCol="item_id", seed=1)
    model = als.setNumBlocks(1).fit(ratings)
    model.save(str(tmp_path / "saved"))
    deployment, lists = Deployment(binary, tmp_path / "models"), spark_lists(model)
    deployment.run("import", "spark", tmp_path / "saved", "--implicit-prefs", "false", "--reg", 0.2)
    with deployment.serve() as server:
        assert_same_lists(server, lists)
        user = min(lists)
        history = [{"item_id": row["item_id"], "value": row["rating"]} for row in history_of(user, ratings_file)]
        assert_same_list(server, {"history": history}, lists[user])


@pytest.mark.parametrize("is_explicit", [False, True], ids=["implicit with number ids", "biases and text ids"])
def test_spark_loads_an_export_and_predicts_our_scores(
    binary: Path, spark: SparkSession, ratings_file: Path, tmp_path: Path, is_explicit: bool
) -> None:
    events = pyarrow.parquet.read_table(ratings_file).slice(0, 3000)
    if is_explicit:
        events = events.set_column(0, "user_id", pa.array(f"user {user}" for user in events["user_id"].to_pylist()))
    pyarrow.parquet.write_table(events, tmp_path / "events.parquet")
    deployment, out = Deployment(binary, tmp_path / "models"), tmp_path / "export"
    deployment.train(tmp_path / "events.parquet", "--factors", FACTORS, *(["--explicit"] if is_explicit else []))
    deployment.run("recommend", "--all", "--out", tmp_path / "lists.parquet")
    deployment.run("export", "spark", "--out", out)

    ours = spark.read.parquet(str(tmp_path / "lists.parquet")).withColumnRenamed("item_id", "item")
    if is_explicit:
        ours = ours.join(spark.read.parquet(str(out / "userIds")).toDF("user", "user_id"), "user_id")
    else:
        ours = ours.withColumnRenamed("user_id", "user")
    both = ALSModel.load(str(out)).transform(ours).select("score", "prediction").collect()
    assert len(both) == pyarrow.parquet.read_metadata(tmp_path / "lists.parquet").num_rows > 1000
    scores, predictions = np.array(both).T
    print("largest gap:", np.abs(scores - predictions).max())
    np.testing.assert_allclose(predictions, scores, atol=TOLERANCE, rtol=0)
    assert not (out / "itemIds").exists()


def test_an_export_says_what_spark_cannot_hold(binary: Path, ratings_file: Path, tmp_path: Path) -> None:
    deployment, out = Deployment(binary, tmp_path / "models"), tmp_path / "export"
    version = deployment.models / deployment.train(ratings_file)
    settings = json.loads((version / "manifest.json").read_text())["settings"]
    blend = {"weight": 0.5, "history_power": 0, "half_life_days": None, "count": 10, "sharpness": 1}
    blend |= dict.fromkeys(("source_power", "user_power", "target_power"), 0.5)
    (tmp_path / "params.json").write_text(json.dumps(settings | {"plain": False, "neighbours": blend}))
    deployment.run("train", ratings_file, "--params", tmp_path / "params.json", "--force")
    said = deployment.attempt("export", "spark", "--out", out).stderr
    assert "cannot hold the whole score" in said and "neighbours" in said
    assert [path.read_text() for path in out.iterdir() if path.is_file()] == [said]


def test_a_client_of_the_fastapi_service_works_unchanged(binary: Path, saved: Path, lists: Lists) -> None:
    user, due = next(iter(lists.items()))
    assert Deployment(binary, saved).attempt("serve", "--host", "0.0.0.0", "--port", 0).returncode != 0
    with Deployment(binary, saved).serve("--host", "0.0.0.0", "--no-auth") as server, requests.Session() as client:
        # As it would be sent from another machine.
        client.trust_env, client.headers["Host"] = False, "recommender.internal:8000"
        health = client.get(f"{server.url}/health")
        reply = client.post(f"{server.url}/predict", json={"user_id": user, "num_recommendations": 3})
        default = client.post(f"{server.url}/predict", json={"user_id": user})
        invalid = client.post(f"{server.url}/predict", json={"user_id": user, "num_recommendations": "many"})
        pages = [client.get(f"{server.url}{page}") for page in ("/docs", "/openapi.json")]
    assert health.json() == {"status": "running", "model_loaded": True}
    assert reply.json()["user_id"] == user
    assert reply.json()["recommendations"] == [
        {"item_id": item, "score": pytest.approx(score, abs=TOLERANCE)} for item, score in due[:3]
    ]
    assert len(default.json()["recommendations"]) == 5
    assert (invalid.status_code, list(invalid.json())) == (HTTPStatus.UNPROCESSABLE_ENTITY, ["detail"])
    assert [page.status_code for page in pages] == [HTTPStatus.OK] * 2
