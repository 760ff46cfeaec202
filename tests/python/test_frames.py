"""Every kind of table goes in, and its ids come back as they were."""

import decimal
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import alsike

from .shop import FAST, as_table, rows, run_python


def sliced(frame):
    """In several batches, each of which starts in the middle of its buffers."""
    table = as_table(pd.concat([frame.head(3), frame])).slice(3)
    return pa.Table.from_batches(table.to_batches(max_chunksize=50))


LIBRARIES = {
    "pandas": (lambda frame: frame.sample(frac=1, random_state=1), pd.DataFrame),
    "pandas with an index": (lambda frame: frame.set_index("item_id"), pd.DataFrame),
    "pandas with a column that Arrow refuses": (
        lambda frame: frame.assign(note=[1, "a"] * (len(frame) // 2)),
        pd.DataFrame,
    ),
    "pandas on pyarrow": (lambda frame: as_table(frame).to_pandas(types_mapper=pd.ArrowDtype), pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy polars": (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
    "pyarrow": (sliced, pa.Table),
    "a reader": (lambda frame: sliced(frame).to_reader(), pa.Table),
    "duckdb": (lambda frame: duckdb.connect().from_df(frame), pd.DataFrame),
    "dicts": (lambda frame: frame.to_dict("records"), pd.DataFrame),
    "a dict": (lambda frame: frame.to_dict("list"), pd.DataFrame),
}


@pytest.fixture(scope="module")
def due(files):
    model = alsike.train(files / "events.parquet", catalog=files / "items.parquet", **FAST)
    return rows(model.recommend(filter="price < 20 AND brand <> 'Zed'"))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_gives_the_lists_of_a_file(events, items, due, library, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    monkeypatch.chdir(tmp_path)
    convert, kind = LIBRARIES[library]
    found = alsike.train(convert(events), catalog=convert(items), **FAST).recommend(
        filter="price < 20 AND brand <> 'Zed'"
    )
    assert isinstance(found, kind)
    assert rows(found) == due
    assert list(tmp_path.iterdir()) == []


def test_frames_and_paths_add_up(events, items, due, tmp_path):
    events[:1000].to_csv(tmp_path / "old.csv", index=False)
    model = alsike.train([tmp_path / "old.csv", pl.from_pandas(events[1000:])], catalog=items, **FAST)
    assert rows(model.recommend(filter="price < 20 AND brand <> 'Zed'")) == due


@pytest.mark.parametrize(
    "kind", ["int16", "int32", "uint32", "uint64", "float64", "string", "large_string", "string_view"]
)
def test_ids_come_back_in_their_type_also_after_saving(events, kind, tmp_path):
    table = as_table(events[["user_id", "item_id"]])
    table = table.cast(pa.schema(dict.fromkeys(table.column_names, kind)))
    model = alsike.train(table, **FAST)
    model.save(tmp_path)
    for each in (model, alsike.load(tmp_path, output="pyarrow")):
        for found in (each.recommend(), each.recommend(1002), each.recommend(["1002", 1003])):
            assert found.select([0, 1]).schema == table.schema
        assert each.audience(2002)["user_id"].type == each.similar("2002")["item_id"].type == kind


def test_integers_of_any_size_are_the_ids_that_their_text_is():
    ids = [-(2**63), -1, 0, 7, 2**22 - 1, 2**22, 2**63 - 1]
    # Enough rows for ids to be both added and looked up.
    numbers = pd.DataFrame({"user_id": np.repeat(ids, 100_000), "item_id": np.resize(ids[1:], 700_000)})[::-1]
    text = numbers.astype(str)
    mixed = alsike.train([text[:10], numbers[10:]], skip_checks=True, **FAST)
    due = alsike.train(text, skip_checks=True, **FAST)
    assert mixed.user_ids.tolist() == [str(it) for it in ids]
    np.testing.assert_array_equal(mixed.item_factors, due.item_factors)


def test_awkward_ids_stay_whole(events):
    wide = events.assign(user_id=events.user_id.astype("uint64") + np.uint64(2**63), item_id=events.item_id + 2**60)
    found = alsike.train(wide, **FAST).recommend(2**63 + 1002)
    assert found.dtypes[:2].tolist() == [np.uint64, np.int64]
    assert set(found.user_id) == {2**63 + 1002}
    assert set(found.item_id) < set(wide.item_id)

    padded = events.assign(user_id="00" + events.user_id.astype(str), item_id="é, " + events.item_id.astype(str))
    found = alsike.train(padded, **FAST).recommend("001002")
    assert set(found.source) == {"personal"}
    assert len(found.merge(padded.drop_duplicates("item_id"), on="item_id")) == 10


@pytest.mark.parametrize("make", [lambda number: uuid.UUID(int=number << 100), decimal.Decimal])
def test_objects_come_back_as_objects(events, make):
    found = alsike.train(events.assign(user_id=events.user_id.map(make)), **FAST).recommend(make(1002), n=1)
    assert (found.user_id[0], found.source[0]) == (make(1002), "personal")


def test_categories_stay_categories(events):
    text = events.astype({"user_id": str, "item_id": str})
    found = alsike.train(text.astype({"item_id": "category"}), **FAST).recommend("1002")
    assert isinstance(found.item_id.dtype, pd.CategoricalDtype)
    polars = pl.from_pandas(text).cast({"item_id": pl.Categorical})
    lists = alsike.train(polars, **FAST).recommend("1002")
    assert lists.join(polars.unique("item_id"), on="item_id")["item_id"].sort().to_list() == sorted(found.item_id)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_matrix])
def test_a_sparse_matrix_is_users_by_items(events, kind):
    counts = events.groupby(["user_id", "item_id"]).size().rename("quantity").reset_index()
    matrix = kind((counts.quantity, (counts.user_id, counts.item_id)))
    assert rows(alsike.train(matrix, **FAST).recommend()) == rows(alsike.train(counts, **FAST).recommend())
    rated = alsike.train(matrix.tocsr().minimum(5), explicit=True, **FAST)
    assert len(rated.item_biases) == len(rated.item_ids)


def test_fields_keep_their_types(events, items):
    catalog = items.assign(
        price=[decimal.Decimal("1.50")] * 120, added=pd.Timestamp("2026-03-04", tz="UTC"), is_new=[True, None] * 60
    )
    model = alsike.train(events, catalog=catalog, **FAST)
    due = {"price": 1.5, "tags": ["new", "sale"], "added": pd.Timestamp("2026-03-04", tz="UTC"), "is_new": None}
    for model.output in ("pandas", "polars", "pyarrow", "frame"):
        found = model.popular(candidates=2005, fields=list(due))
        assert as_table(found).select(list(due)).to_pylist() == [due]


MAKE = "users = [n % 40 for n in range(400)]; items = [f'i{n * n % 23 + n % 40 // 20 * 30}' for n in range(400)]"


@pytest.mark.parametrize(
    ("library", "table", "first"),
    [
        ("pandas", "pandas.DataFrame(columns)", "found.item_id[0]"),
        ("polars", "polars.DataFrame(columns)", "found['item_id'][0]"),
        ("pyarrow", "pyarrow.table(columns)", "found['item_id'][0]"),
        (
            "duckdb",
            "duckdb.sql(f'SELECT unnest({users}) user_id, unnest({items}) item_id')",
            "duckdb.sql('SELECT item_id FROM found').fetchall()[0][0]",
        ),
    ],
)
def test_no_other_frame_library_is_needed(library, table, first):
    others = tuple({"pandas", "polars", "pyarrow", "duckdb", "scipy"} - {library})
    script = f"""
        import alsike, {library}
        {MAKE}
        columns = dict(user_id=users, item_id=items)
        found = alsike.train({table}, plain=True).recommend(3, candidates=["i30"])
        print({first})
    """
    assert run_python(script, others).stdout == "i30\n"


def test_pandas_without_pyarrow_reads_every_column_alike(events, items, due, tmp_path):
    events.astype({"event": object}).set_axis(list(events), axis=1).to_json(tmp_path / "events.json", date_format="iso")
    items.to_json(tmp_path / "items.json")
    script = f"""
        import alsike, pandas
        events = pandas.read_json("events.json").astype(dict(event="category", user_id="Int64"))
        assert events.timestamp.dtype.kind == "M"
        model = alsike.train(events, catalog=pandas.read_json("items.json"), **{FAST})
        assert model.manifest["data"]["first_time"].startswith("2026-01-01")
        model.recommend(filter="price < 20 AND brand <> 'Zed'").to_csv("lists.csv", index=False)
    """
    run_python(script, ("pyarrow",), cwd=tmp_path)
    assert rows(pd.read_csv(tmp_path / "lists.csv")) == due
