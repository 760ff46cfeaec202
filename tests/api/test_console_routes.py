"""Corrected filters, previews and lookups over HTTP."""

import json
from collections.abc import Iterator

import pytest
from conftest import Run, Serve
from examples import call, send

ITEMS = "item_id,title,category,price\n1,Mug,Kitchen,5\n2,Pan,Kitchen,15\n3,Kite,Toys,12\n4,Éclair tin,Kitchen,9\n"


@pytest.fixture(scope="module")
def url(run: Run, serve: Serve, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    shop = tmp_path_factory.mktemp("shop")
    (shop / "events.csv").write_text("user_id,item_id\na,1\na,2\nb,2\nb,3\nc,2\nc,3\n")
    (shop / "items.csv").write_text(ITEMS, encoding="utf-8")
    run("train", shop / "events.csv", "--catalog", shop / "items.csv", "--plain", "--models", shop / "models")
    with serve(shop / "models") as server:
        yield server.url


def refusal(url: str, body: object, method: str = "post") -> str:
    status, reply = send(url, method, body)
    assert status == 422, reply
    return json.loads(reply)["detail"]


def ids(items: list[dict[str, object]]) -> list[object]:
    return [item["item_id"] for item in items]


@pytest.mark.parametrize(
    ("typed", "meant", "items"),
    [
        ("category = Kitchen", "category = 'Kitchen'", [2, 1]),
        ("category = “Toys”", "category = 'Toys'", [3]),
        ("price > 10 && category = 'toys'", "price > 10 AND category = 'Toys'", [3]),
        ("10 < price < 20", "10 < price AND price < 20", [2, 3]),
    ],
)
def test_a_wrong_filter_gets_one_that_works(url: str, typed: str, meant: str, items: list[int]) -> None:
    assert refusal(f"{url}/popular", {"filter": typed}).endswith(f"; did you mean: {meant}")
    assert refusal(f"{url}/predict", {"history": [1], "boost": [{"when": typed, "by": 2}]}).endswith(meant)
    assert refusal(f"{url}/scenarios/wrong", {"filter": typed}, "put").endswith(meant)
    assert ids(call(f"{url}/popular", "post", {"filter": meant})["recommendations"]) == items


def test_a_filter_past_mending_is_refused_in_plain_words(url: str) -> None:
    assert "it ends too soon" in refusal(f"{url}/popular", {"filter": "price <"})
    assert "the fields are title, category, price" in refusal(f"{url}/popular", {"filter": "weight < 3 && price < 3"})


def test_a_mistyped_value_gives_an_empty_list_with_a_hint_that_no_shopper_sees(url: str) -> None:
    scenario = {"list": "popular", "filter": "category = 'Kitchn'"}
    reply = call(f"{url}/popular", "post", {"filter": scenario["filter"]})
    assert reply["recommendations"] == []
    assert reply["hint"].endswith("did you mean: category = 'Kitchen'")
    assert "hint" not in call(f"{url}/popular", "post", {"filter": "category = 'Toys' AND price < 0"})
    call(f"{url}/scenarios/mistyped", "put", scenario)
    assert "hint" not in call(f"{url}/page", "post", {"scenarios": ["mistyped"]})["rows"][0]


def test_a_preview_is_the_row_of_a_page_and_is_checked_like_a_scenario(url: str) -> None:
    call(f"{url}/scenarios/fill", "put", {"list": "popular"})
    scenario = {"list": "similar", "filter": "category = item.category", "fill_from": "fill"}
    call(f"{url}/scenarios/alike", "put", scenario)
    row = call(f"{url}/page", "post", {"scenarios": ["alike"], "item_ids": [1]})["rows"][0]
    preview = call(f"{url}/preview", "post", {"scenario": scenario, "item_ids": [1]})
    assert preview["recommendations"] == row["recommendations"] != []
    assert "not a key" in refusal(f"{url}/preview", {"scenario": {"colour": "red"}})
    assert "model_version" in refusal(f"{url}/preview", {"scenario": {"model_version": "gone"}})


def test_a_lookup_follows_live_changes(url: str) -> None:
    def found(**body: object) -> list[object]:
        return ids(call(f"{url}/lookup", "post", {"title_field": "title", **body})["items"])

    assert found() == [2, 3, 1, 4]
    assert found(offset=1, limit=2) == [3, 1]
    assert found(text="eclair") == [4]
    call(f"{url}/items/5", "put", {"title": "Cake tin"})
    assert found(text="TIN") == [4, 5]
    call(f"{url}/items/4", "patch", {"title": "Whisk"})
    assert [found(text="tin"), found(text="whisk")] == [[5], [4]]
    call(f"{url}/items/5", "delete")
    assert found(text="5") == []
    assert "at most 100" in refusal(f"{url}/lookup", {"limit": 101})
