"""Options, saving, evaluating, and what is raised."""

import html
import json
import pickle
import re

import pandas as pd
import pyarrow as pa
import pytest
import requests

import alsike
from alsike import _native, options

from .shop import FAST, FAST_FLAGS, rows


@pytest.mark.parametrize(
    ("command", "typed"),
    [("train", options.TrainOptions), ("evaluate", options.EvaluateOptions), ("enrich", options.EnrichOptions)],
)
def test_the_typed_keywords_are_the_flags(command, typed):
    assert set(typed.__annotations__) == set(_native.keywords(command)) - {"threads"}


def test_the_typed_options_of_a_list_are_a_requests(run):
    keys = json.loads(run("openapi").stdout)["components"]["schemas"]["PopularRequest"]
    known = {key for part in keys.get("allOf", [keys]) for key in part["properties"]}
    assert set(options.ListOptions.__annotations__) - {"n"} == known - {"kind", "user_id"}


def test_keywords_reach_the_settings(events):
    odd = events.rename(columns={"item_id": "--sku, new"}).replace({"view": "seen, twice"})
    model = alsike.train(
        odd,
        item_column="--sku, new",
        event_weight={"seen, twice": 0.25},
        hide_after=["seen, twice"],
        where="user_id < 1100",
        seed=None,
        nonnegative=False,
        threads=1,
        reg=0.5,
        **FAST,
    )
    settings = model.manifest["settings"]
    assert settings["event_weights"]["seen, twice"] == 0.25
    assert settings["hide_after"] == ["seen, twice"]
    assert len(model.user_ids) == 100
    assert "item = --sku, new" in model.summary
    rated = alsike.train(events.assign(rating=[2, 4] * 2000), rating_scale=(1, 10), event_column="none", **FAST)
    assert "scale 1..10" in rated.summary.replace(" to ", "..")


def test_a_saved_model_is_served_and_loaded(model, serve, tmp_path):
    version = model.save(tmp_path / "models")
    with serve(tmp_path / "models") as server:
        reply = requests.post(f"{server.url}/predict", json={"user_id": 1002, "num_recommendations": 10}).json()
        assert reply["model_version"] == version
        assert rows(pd.DataFrame(reply["recommendations"]), ["item_id", "score"]) == rows(
            model.recommend(1002), ["item_id", "score"]
        )
        first = reply["recommendations"][0]["item_id"]
        requests.post(
            f"{server.url}/events", json={"events": [{"user_id": 1002, "item_id": first, "event": "purchase"}]}
        )
        requests.delete(f"{server.url}/users/1003")
    loaded = alsike.load(tmp_path / "models")
    assert first not in set(loaded.recommend(1002).item_id)
    assert 1003 not in loaded.user_ids
    assert len(loaded.user_ids) == len(loaded.user_factors)

    # The live state lies over a version that was trained without it.
    model.save(tmp_path / "models")
    assert rows(alsike.load(tmp_path / "models").recommend([1002, 1003])) == rows(loaded.recommend([1002, 1003]))
    assert alsike.load(tmp_path / "models", version=version).manifest["version"] == version
    with pytest.raises(alsike.InputError, match="deleted users"):
        loaded.save(tmp_path / "copy")


def test_models_publishes_and_the_gate_guards_both_ways_of_saving(events, items, tmp_path, monkeypatch):
    monkeypatch.setenv("ALSIKE_MODELS", str(tmp_path))
    small = alsike.train(events[:1000], catalog=items, **FAST)
    assert list(tmp_path.iterdir()) == []
    version = alsike.train(events, catalog=items, models=tmp_path, **FAST).manifest["version"]
    with pytest.raises(alsike.RefusedError, match=r"less than half .* force=True"):
        small.save(tmp_path)
    with pytest.raises(alsike.RefusedError, match="it has no catalog"):
        alsike.train(events, **FAST).save(tmp_path)
    with pytest.raises(alsike.RefusedError, match="less than half"):
        alsike.train(events[:1000], catalog=items, models=tmp_path, params="current")
    assert alsike.load(tmp_path).manifest["version"] == version
    assert small.save(tmp_path, force=True) == alsike.load(tmp_path).manifest["version"]


def test_saving_keeps_hidden_an_item_that_the_catalogue_dropped(events, items, tmp_path):
    alsike.train(events, catalog=items.assign(available=items.item_id != 2000), models=tmp_path, **FAST)
    later = alsike.train(events, catalog=items[1:].assign(available=True), **FAST)
    later.save(tmp_path)
    assert 2000 in set(later.popular(n=120).item_id)
    assert 2000 not in set(alsike.load(tmp_path).popular(n=120).item_id)


def test_an_evaluation_is_the_command_lines_and_shows_as_its_page(events, files, run, tmp_path):
    flags = ("--json", "-k", 5, "--html", tmp_path / "due.html", *FAST_FLAGS)
    due = json.loads(run("evaluate", files / "events.parquet", *flags).stdout)
    result = alsike.evaluate(events, k=5, html=tmp_path / "found.html", **FAST)
    assert result.report == due
    assert result.html == (tmp_path / "found.html").read_text()
    # The header names the data, which is a frame here and a file there.
    assert result.html.split("</header>")[1] == (tmp_path / "due.html").read_text().split("</header>")[1]
    assert (
        html.unescape(re.fullmatch(r'<iframe [^"]*"[^<]* srcdoc="([^"<]*)"></iframe>', result._repr_html_())[1])
        == result.html
    )
    assert "NDCG@5" in repr(result)
    ndcg = result.metrics.set_index("name").ndcg
    assert ndcg["model"] > ndcg["popular"] > 0
    assert alsike.evaluate(events[:3000], test=events[3000:], **FAST).report["test"]["rows"] == 1000


def test_no_types_hide_nothing_and_a_tilde_is_home(events, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    alsike.train(events, hide_after=[], **FAST).save("~/models")
    assert (tmp_path / "models/CURRENT").exists()
    assert len(alsike.load("~/models").recommend(1002, n=200)) == 120


def test_the_advice_of_an_error_can_be_pasted(events):
    unnamed = pd.DataFrame(events[["user_id", "item_id"]].to_numpy())
    with pytest.raises(alsike.InputError, match=r"pass user_column=0, item_column=1$"):
        alsike.train(unnamed)
    found = alsike.train(unnamed, user_column=0, item_column=1, **FAST)
    assert found.item_ids.tolist() == sorted(events.item_id.unique())


def test_preview(events):
    assert "user = user_id, item = item_id" in alsike.preview(events)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"factor": 3}, TypeError, "'factor'; did you mean 'factors'"),
        ({"factors": "many"}, ValueError, "'many' for 'factors'"),
        ({"factors": 0}, ValueError, "factors"),
        ({"reg_scaling": "x"}, ValueError, "'reg_scaling'.*none, count"),
        ({"plain": "no"}, TypeError, "plain must be True or False"),
        ({"params": {"factors": 1}}, TypeError, "params takes one value"),
        ({"dry_run": True}, TypeError, "alsike.preview"),
        ({"threads": 0}, ValueError, "threads must be"),
        ({"threads": -1}, ValueError, "threads must be"),
        ({"unrated": 0}, ValueError, 'unrated needs .* rating_scale="1..10"'),
        ({"item_column": "sku"}, ValueError, "^events has no column sku"),
        ({"catalog": 7}, TypeError, "catalog must be a frame"),
        ({"catalog": {"id": ["x"]}}, ValueError, "^catalog has no .* catalog_id_column"),
        ({"catalog": "missing.csv"}, FileNotFoundError, "missing.csv"),
        ({"state": "state.db"}, ValueError, "state needs models"),
        ({"params": "current"}, ValueError, 'params="current" needs models'),
        ({"output": "excel"}, ValueError, "output must be"),
    ],
)
def test_an_error_in_training_names_the_argument(events, arguments, kind, message):
    with pytest.raises(kind, match=message) as raised:
        alsike.train(events, **arguments)
    assert "--" not in str(raised.value)


def test_errors_in_a_table_say_where_they_are(events):
    with pytest.raises(alsike.InputError, match=r"^events, row 3, column item_id: .*fraction"):
        alsike.train(pd.DataFrame({"user_id": [1, 2, 3], "item_id": [1, 2, 2.5]}))
    with pytest.raises(alsike.InputError, match=r"^events has no rows"):
        alsike.train(events[:0])
    with pytest.raises(alsike.InputError, match='''item_column="it's new"'''):
        alsike.train(events[["user_id", "item_id"]].rename(columns={"item_id": "it's new"}).assign(a=0.5, b=1.5))
    with pytest.raises(alsike.InputError, match="events"):
        alsike.train()

    def failing():
        yield pa.record_batch({"user_id": [1]})
        raise OSError("the disk is gone")

    with pytest.raises(alsike.Error, match=r"(?s)events cannot be read .*the disk is gone"):
        alsike.train(pa.RecordBatchReader.from_batches(pa.schema({"user_id": "int64"}), failing()))


def test_a_damaged_array_is_refused_before_it_is_read():
    keys = pa.DictionaryArray.from_arrays(pa.array([0, 99], "int32"), pa.array(["a"]), safe=False)
    with pytest.raises(alsike.InputError, match="events cannot be read"):
        alsike.train(pa.table({"user_id": [1, 2], "item_id": keys}))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda model: model.recommend(1002, filtr="x"), TypeError, "did you mean 'filter'"),
        (lambda model: model.recommend(1002, n=0), ValueError, "^n must be"),
        (lambda model: model.recommend(1002, n=-1), ValueError, "^n: expected a whole number that is not negative$"),
        (lambda model: model.recommend([], filter="colour = 1"), ValueError, "colour"),
        (lambda model: model.recommend(filter="brand = :maker"), ValueError, "`:maker` has no value; pass params="),
        (lambda model: model.recommend([1002, None]), ValueError, "^users"),
        (lambda model: model.recommend(float("nan")), ValueError, "^user"),
        (lambda model: model.recommend(1002, exclude=[object()]), TypeError, "^exclude"),
        (lambda model: model.recommend(1002, all=True), ValueError, "only one of"),
        (lambda model: model.similar([]), ValueError, "^items: "),
        (lambda model: model.similar(2002, kind="x"), ValueError, "^kind: "),
        (lambda model: model.search("mug"), ValueError, "embeddings"),
        (lambda model: model.audience(2002, n=0), ValueError, "^n: "),
        (lambda _: alsike.load("missing"), FileNotFoundError, "no model in missing"),
        (pickle.dumps, TypeError, "model.save"),
    ],
)
def test_an_error_in_a_request_names_the_argument(model, call, kind, message):
    with pytest.raises(kind, match=message):
        call(model)


def test_a_panic_is_an_ordinary_exception(model):
    with pytest.raises(alsike.InternalError, match="on purpose"):
        _native.panic()
    assert len(model.recommend([1002, 1003])) == 20
