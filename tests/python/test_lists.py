"""Lists from a frame are the command line's from a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import alsike

from .shop import COLUMNS, FAST, printed, rows

OPTIONS = [
    ({}, []),
    ({"n": 3, "offset": 2}, ["-n", 3, "--offset", 2]),
    ({"num_recommendations": np.int64(4)}, ["-n", 4]),
    ({"filter": "price < 20 AND brand = 'O''Hare'"}, ["--filter", "price < 20 AND brand = 'O''Hare'"]),
    ({"filter": "brand = :brand", "params": {"brand": "Zed"}}, ["--filter", "brand = :brand", "--param", "brand=Zed"]),
    ({"boost": [{"when": "price > 30", "by": 50}]}, ["--boost", "50:price > 30"]),
    ({"pin": {"item_id": 2119, "position": 2}}, ["--pin", "2119=2"]),
    ({"exclude": {2000, 2001, 2002}}, ["--exclude", "2000,2001,2002"]),
    ({"candidates": np.arange(2010, 2014)}, ["--candidates", "2010,2011,2012,2013"]),
    ({"include_seen": True}, ["--include-seen"]),
    ({"only_seen": True}, ["--only-seen"]),
    ({"hide_after": "view"}, ["--hide-after", "view"]),
    ({"diversity": 0.5}, ["--diversity", 0.5]),
    ({"max_per": {"brand": 1}}, ["--max-per", "brand=1"]),
    ({"fields": ["title", "price"]}, ["--fields", "title,price"]),
    ({"explain": 2}, ["--explain", 2]),
    ({"history": [2100, {"item_id": 2101, "value": 3}]}, ["--history", "2100,2101=3"]),
]


@pytest.mark.parametrize(("options", "flags"), OPTIONS, ids=str)
def test_every_option_gives_the_command_lines_lists(model, files, run, options, flags):
    due = printed(run("recommend", "--all", "--models", files / "models", *flags))
    found = model.recommend(all=True, **options)
    assert list(found) == list(due)
    assert rows(found, list(due)) == rows(due, list(due))
    assert rows(model.recommend(1002, **options), list(due)) == rows(due[due.user_id == 1002], list(due))


@pytest.mark.parametrize(
    ("call", "flags"),
    [
        (lambda model: model.similar(2002), ["--similar", 2002]),
        (lambda model: model.similar([2002, 2003], kind="together"), ["--similar", "2002,2003", "--kind", "together"]),
        (lambda model: model.similar(2002, user=1002, n=30), ["--similar", 2002, "--user", 1002, "-n", 30]),
        (lambda model: model.popular(filter="price > 5"), ["--popular", "--filter", "price > 5"]),
        (lambda model: model.popular(kind="trending"), ["--popular", "--kind", "trending"]),
        (lambda model: model.recommend(history=[2040, 2041]), ["--history", "2040,2041"]),
    ],
)
def test_other_lists(model, files, run, call, flags):
    due = printed(run("recommend", "--models", files / "models", *flags))
    assert rows(call(model), COLUMNS[1:]) == rows(due, COLUMNS[1:])
    assert ("user_id" in call(model)) == ("--user" in flags)


def test_audience(model, files, run):
    due = printed(run("audience", "--item", 2002, "-n", 7, "--models", files / "models"))
    assert rows(model.audience(2002, n=7), list(due)) == rows(due, ["user_id", "rank", "score"])


@pytest.mark.parametrize("container", [list, tuple, iter, np.array, pd.Series, pd.Index, pl.Series, pa.array])
def test_users_come_in_any_sequence_and_keep_their_order(model, container):
    due = rows(model.recommend(user=1007)) + rows(model.recommend(np.int64(1002)))
    assert rows(model.recommend(container([1007, 1002, 1007]))) == due


def test_no_users_get_no_rows_and_an_unknown_one_gets_the_popular_list(model):
    nobody = model.recommend([])
    assert list(nobody) == COLUMNS
    assert len(nobody) == 0
    mixed = model.recommend([1002, "guest"], n=1)
    assert rows(mixed, ["user_id", "source"]) == [("1002", "personal"), ("guest", "popular")]


def test_a_frame_of_users_gives_each_their_own_parameters(model):
    users = pd.DataFrame({"user_id": [1002, 1003], "maker": ["Acme", "Zed"]})
    found = model.recommend(users, filter="brand = :maker", fields="brand")
    assert set(rows(found, ["user_id", "brand"])) == {(1002, "Acme"), (1003, "Zed")}


def test_histories_of_new_users(model):
    histories = pd.DataFrame({"user_id": [1, 1, 2], "item_id": [2040, 2041, 2100], "event": "purchase"})
    found = model.recommend(histories=histories, n=3)
    assert set(rows(found[found.user_id == 2], ["item_id"])) < {(item,) for item in range(2101, 2120)}
    assert found.user_id.tolist() == [1, 1, 1, 2, 2, 2]


def test_a_history_may_be_a_frame(model):
    history = [{"item_id": 2040, "event": "view"}, {"item_id": 2100, "event": "purchase"}]
    assert rows(model.recommend(5, history=pd.DataFrame(history))) == rows(model.recommend(5, history=history))


def test_unknown_items_are_warned_of(model):
    with pytest.warns(alsike.AlsikeWarning, match="does not know: 7$"):
        assert rows(model.similar([2002, 7]), COLUMNS[1:]) == rows(model.similar(2002), COLUMNS[1:])


def test_a_change_to_one_list_does_not_reach_the_next(model):
    due = rows(model.recommend(1002))
    changed = model.recommend(1002)
    changed.loc[0, ["item_id", "source"]] = [1, "mine"]
    changed.columns.name = changed.index.name = "mine"
    changed["more"] = 1
    again = model.recommend(1002)
    assert rows(again) == due
    assert (again.columns.name, again.index.name, list(again)) == (None, None, COLUMNS)
    pd.testing.assert_frame_equal(again, model.recommend().query("user_id == 1002").reset_index(drop=True))


def test_a_plain_score_is_the_dot_product_of_the_factors(events):
    model = alsike.train(events, **FAST)
    assert model.user_factors.shape == (events.user_id.nunique(), 8)
    assert model.item_ids.tolist() == sorted(events.item_id.unique())
    found = model.recommend(int(model.user_ids[5]))
    scores = pd.Series(model.item_factors @ model.user_factors[5], model.item_ids)
    np.testing.assert_allclose(found.score, scores[found.item_id], atol=1e-5)
    assert len(model.item_biases) == 0
    with pytest.raises(ValueError, match="read-only"):
        model.item_factors[0, 0] = 1
