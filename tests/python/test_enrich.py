"""Embeddings from a mock provider, and searching them."""

import os
import signal
import threading
import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import alsike
from harness.services import models
from harness.services.provider import error, running_provider

from .shop import COLUMNS, FAST, as_table, rows


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def options(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual-key")
    column = f"name = 'vector'\nprovider = 'openai'\nmodel = 'm'\ntext = 'title'\nendpoint = '{provider.url}/v1'"
    (tmp_path / "columns.toml").write_text(f"[[column]]\n{column}\nbatch_size = 8\n")
    return {"config": tmp_path / "columns.toml", "cache": tmp_path / "cache"}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, as_table, lambda it: duckdb.connect().from_df(it)])
def test_a_frame_gets_its_columns_and_can_be_searched(events, items, options, convert):
    enriched = as_table(alsike.enrich(convert(items), **options))
    assert enriched.column_names == [*items, "vector"]
    due = np.array(models.embedding("thing number 7", models.WIDTH))
    np.testing.assert_allclose(enriched["vector"][7].as_py(), due / np.linalg.norm(due), atol=1e-6)

    # None of these keeps a table's metadata.
    catalog = pl.from_arrow(enriched).reverse().rename({"vector": "meaning"}).to_pandas()
    model = alsike.train(events, catalog=catalog, **FAST)
    assert model.search("thing number 7", n=1).item_id.tolist() == [2007]
    assert model.search(vector=due, n=1).item_id.tolist() == [2007]


def test_pandas_keeps_its_index_and_types_and_limit_cuts_it(items, options):
    table = items.astype({"brand": "category"}).set_index("item_id")[::-1]
    enriched = alsike.enrich(table, limit=5, **options)
    pd.testing.assert_frame_equal(enriched.drop(columns="vector"), table.head(5))
    assert enriched.vector.notna().all()
    assert "vector" not in table


def test_a_file_is_written_and_a_server_searches_alike(events, items, options, serve, tmp_path):
    assert "120 new inputs to send" in alsike.estimate(items, **options)
    catalog = alsike.enrich(items, out=tmp_path / "items.parquet", **options)
    model = alsike.train(events, catalog=catalog, models=tmp_path / "models", **FAST)
    with serve(tmp_path / "models") as server:
        found = alsike.Client(server.url).search("thing number 9", user=1002, filter="price < 30")
    assert rows(found, COLUMNS) == rows(model.search("thing number 9", user=1002, filter="price < 30"), COLUMNS)


def test_failed_rows_are_null_and_warned_of(items, options, provider):
    provider.fault = lambda request, reply: (
        error(400, "no sevens") if "thing number 7" in request.body["input"] else reply
    )
    with pytest.warns(alsike.AlsikeWarning, match="vector of row 7: .*no sevens"):
        enriched = alsike.enrich(items, **options)
    assert enriched.index[enriched.vector.isna()].tolist() == [7]


def test_mistakes_are_named(items, options):
    with pytest.raises(alsike.InputError, match=r"^table has no column title"):
        alsike.enrich(items.drop(columns="title"), **options)
    with pytest.raises(alsike.InputError, match=r"^table already has a column vector"):
        alsike.enrich(items.assign(vector=1), **options)
    with pytest.raises(alsike.InputError, match="needs out"):
        alsike.enrich("items.csv", **options)
    with pytest.raises(alsike.InputError, match="embed_text"):
        alsike.enrich(items)


def test_ctrl_c_stops_the_requests(options, provider):
    def interrupt(_, reply):
        if once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        return reply

    once = threading.Lock()
    provider.latency, provider.fault = 0.2, interrupt
    with pytest.raises(KeyboardInterrupt):
        alsike.enrich(pd.DataFrame({"title": [f"mug {at}" for at in range(8000)]}), **options)
    time.sleep(1)
    sent = len(provider.requests)
    time.sleep(0.6)
    assert len(provider.requests) == sent < 200
