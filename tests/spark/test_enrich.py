"""AI columns on the executors, against the mock provider."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from pyspark.sql import DataFrame, SparkSession

import alsike_spark
from harness.deployment import Deployment
from harness.services import models
from harness.services.provider import Provider, error, running_provider

from .twins import manifest

ROWS = 24
KEY = "a-secret-key"
REQUESTS_A_SECOND = 10
TASK_ATTEMPTS = 4


@pytest.fixture
def provider() -> Iterator[Provider]:
    with running_provider() as provider:
        provider.key = KEY
        yield provider


@pytest.fixture
def items(spark: SparkSession) -> DataFrame:
    rows = [(item, f"title {item}", datetime(2024, 3, 1 + item, tzinfo=UTC)) for item in range(ROWS)]
    return spark.createDataFrame(rows, "item_id int, title string, `first.sold` timestamp")


def config(folder: Path, provider: Provider, settings: str) -> Path:
    access = f'provider = "openai"\nmodel = "mock"\nendpoint = "{provider.url}/v1"\napi_key_env = "MOCK_KEY"'
    path = folder / "columns.toml"
    path.write_text(f'[[column]]\nname = "made"\n{access}\n{settings}')
    return path


@pytest.fixture(autouse=True)
def key_on_executors(spark: SparkSession, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(spark.sparkContext.environment, "MOCK_KEY", KEY)


def test_executors_share_the_rate_limit_and_pay_once(
    binary: Path, items: DataFrame, provider: Provider, tmp_path: Path
) -> None:
    provider.fault = lambda request, reply: error(400, "no sevens") if "title 7" in request.body["input"] else reply
    settings = f'text = ["title"]\nbatch_size = 1\nrequests_per_minute = {60 * REQUESTS_A_SECOND}'
    enriched = alsike_spark.enrich(items, config(tmp_path, provider, settings), cache=str(tmp_path), binary=binary)
    rows = enriched.orderBy("item_id").collect()
    enriched.write.parquet(str(tmp_path / "items"))
    enriched.unpersist()

    assert [row[:3] for row in rows] == [tuple(row) for row in items.collect()]
    failed = rows.pop(7)
    assert failed.made is None and "no sevens" in failed.alsike_failure
    for row in rows:
        due = np.array(models.embedding(row.title, models.WIDTH))
        np.testing.assert_allclose(row.made, due / np.linalg.norm(due), atol=1e-6)
        assert row.alsike_failure is None
    arrivals = sorted(request.arrived for request in provider.requests)
    assert len(arrivals) == ROWS
    # Without the first row, which is asked for beforehand, and the one that each executor sends at once.
    assert arrivals[-1] - arrivals[1] >= 0.9 * (ROWS - 3) / REQUESTS_A_SECOND

    record = json.loads(enriched.schema["made"].metadata["alsike.column"])
    assert (record["model"], record["width"]) == ("mock", models.WIDTH)
    assert KEY not in str(record)
    (tmp_path / "events.csv").write_text("user_id,item_id\n" + "".join(f"{it % 5},{it}\n" for it in range(ROWS)))
    deployment = Deployment(binary, tmp_path / "models")
    version = deployment.train(tmp_path / "events.csv", "--catalog", tmp_path / "items")
    assert "mock" in str(manifest(tmp_path / "models" / version)["encoders"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [('text = ["name"]', "has no column name"), ('kind = "picture"\nprompt = "{title}"', "needs a folder")],
)
def test_what_cannot_work_is_refused_on_the_first_row(
    binary: Path, items: DataFrame, provider: Provider, tmp_path: Path, settings: str, message: str
) -> None:
    with pytest.raises(alsike_spark.AlsikeError, match=message):
        alsike_spark.enrich(items, config(tmp_path, provider, settings), cache=str(tmp_path), binary=binary)
    assert len(provider.requests) <= TASK_ATTEMPTS


def test_a_table_whose_every_row_fails_is_an_error(
    binary: Path, items: DataFrame, provider: Provider, tmp_path: Path
) -> None:
    provider.fault = lambda *_: error(400, "no thanks")
    with pytest.raises(alsike_spark.AlsikeError, match=r"every row failed.*no thanks"):
        alsike_spark.enrich(items, config(tmp_path, provider, 'text = ["title"]'), cache=str(tmp_path), binary=binary)
