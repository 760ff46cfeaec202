"""Search, content neighbours and cold quality on the web page."""

import random
import re
from itertools import cycle
from pathlib import Path

import pytest
from conftest import Run, Serve, Server
from enrich.onnx_models import COLOURS, two_towers
from PIL import Image
from playwright.sync_api import Page, expect

from .shop import ITEMS, MARKUP, titles, titles_from_curl, train, write_ratings, write_table


@pytest.fixture(scope="module")
def paint_shop(run: Run, serve: Serve, tmp_path_factory: pytest.TempPathFactory) -> Server:
    """Its embeddings were made of pictures by an encoder that reads text too."""
    folder = tmp_path_factory.mktemp("paints")
    for colour in COLOURS:
        Image.new("RGB", (8, 8), colour).save(folder / f"{colour}.png")
    rows = [(item, f"{colour} {item}", f"{colour}.png") for item, colour in zip(range(ITEMS), cycle(COLOURS))]
    items, catalog = write_table(folder / "items.csv", [("item_id", "title", "photo"), *rows]), folder / "items.parquet"
    model = two_towers(folder / "encoder")
    run("enrich", items, "--embed-image", "photo", "--model", model, "--cache", folder / "cache", "--out", catalog)
    return serve(train(run, write_ratings(folder), catalog))


def choose_picture(page: Page, path: Path) -> None:
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search by picture").click()
    chooser.value.set_files(path)


def test_a_text_search_follows_the_user_and_the_options(shop: Page) -> None:
    expect(shop.locator("#choose-picture")).to_be_hidden()
    shop.locator("#query").fill("tents")
    expect(shop.locator("#list-source")).to_contain_text("taste of user 1001")
    expect(titles(shop).first).to_contain_text("tent")
    assert '"user_id": "1001"' in shop.locator("#curl").inner_text()
    assert titles_from_curl(shop) == titles(shop).all_inner_texts()

    shop.get_by_role("button", name="New visitor").click()
    expect(shop.locator("#list-source")).not_to_contain_text("taste")
    shop.locator("#filter").fill("colour = 'Green'")
    expect(titles(shop)).to_contain_text(["Green tent", *["Green"] * 11])
    shop.get_by_role("button", name="End search").click()
    expect(shop.locator("#list-title")).to_have_text("Recommended for a new visitor")
    expect(shop.locator("#query")).to_be_empty()


def test_a_result_leads_to_its_content_neighbours_and_back(shop: Page) -> None:
    shop.locator("#query").fill("green tent")
    expect(shop.locator("#list-title")).to_have_text("Results for “green tent”")
    titles(shop).get_by_text("Green tent").click()
    shop.get_by_role("button", name="Similar in content").click()
    expect(shop.locator("#list-title")).to_have_text("Similar in content")
    expect(titles(shop).first).to_contain_text(re.compile("Green|tent"))
    assert titles_from_curl(shop) == titles(shop).all_inner_texts()
    shop.get_by_role("button", name="Back to the search").click()
    expect(shop.locator("#list-title")).to_have_text("Results for “green tent”")


def test_a_query_stays_text(shop: Page) -> None:
    shop.locator("#query").fill(MARKUP)
    expect(shop.locator("#list-title")).to_have_text(f"Results for “{MARKUP}”")
    assert titles_from_curl(shop) == titles(shop).all_inner_texts()


def test_cold_quality_follows_the_chosen_measure(shop: Page, demo: Server) -> None:
    cold = shop.request.get(f"{demo.url}/model").json()["quality"]["cold"]
    for measure in ("ndcg", "recall"):
        shop.locator("#measure").select_option(measure)
        figures = [f"{cold[row][measure]:.3f}" for row in ("among_cold", "content_similarity", "among_all")]
        expect(shop.locator("#cold-quality b")).to_have_text(figures)


def test_a_picture_finds_its_like(page: Page, paint_shop: Server, tmp_path: Path) -> None:
    page.goto(f"{paint_shop.url}/#user=")
    picture = tmp_path / "it's <b>$(echo navy).png"
    Image.new("RGB", (300, 200), (20, 20, 200)).save(picture)
    choose_picture(page, picture)
    expect(page.locator("#list-title")).to_have_text(f"Items like {picture.name}")
    expect(titles(page)).to_contain_text(["blue"] * 12)
    expect(page.locator("#query-picture img")).to_be_visible()
    assert titles_from_curl(page, folder=tmp_path) == titles(page).all_inner_texts()


def test_pictures_are_searched_by_text_if_their_encoder_reads_it(page: Page, paint_shop: Server) -> None:
    page.goto(f"{paint_shop.url}/#user=")
    page.locator("#query").fill("green")
    expect(titles(page)).to_contain_text(["green"] * 12)

    page.route("**/search", lambda route: route.fulfill(status=422, json={"detail": "text: no text tower"}))
    page.reload(wait_until="networkidle")
    expect(page.locator("#choose-picture")).to_be_visible()
    expect(page.locator("#query")).to_be_hidden()


def test_a_picture_past_the_limit_of_a_body_is_shrunk(page: Page, paint_shop: Server, tmp_path: Path) -> None:
    page.goto(f"{paint_shop.url}/#user=")
    size = (2000, 1500)
    noise = Image.frombytes("RGB", size, random.Random(1).randbytes(3 * size[0] * size[1]))
    Image.blend(Image.new("RGB", size, "red"), noise, 0.2).save(tmp_path / "large.bmp")
    choose_picture(page, tmp_path / "large.bmp")
    expect(titles(page)).to_contain_text(["red"] * 12)


def test_a_file_that_is_no_picture_is_refused_with_a_reason(page: Page, paint_shop: Server, tmp_path: Path) -> None:
    page.goto(paint_shop.url)
    choose_picture(page, write_table(tmp_path / "table.png", [("not", "a picture")]))
    expect(page.locator("#list-error")).to_contain_text("image:")
    page.get_by_role("button", name="End search").click()
    expect(page.locator("#list-error")).to_be_hidden()


@pytest.mark.parametrize("has_embeddings", [False, True])
def test_only_what_the_model_can_do_is_offered(
    page: Page, run: Run, serve: Serve, tmp_path: Path, has_embeddings: bool
) -> None:
    rows = [("item_id", "title", "embedding"), *((item, f"Thing {item}", [item, 0.5]) for item in range(ITEMS))]
    catalog = write_table(tmp_path / "catalog.csv", (row[: 2 + has_embeddings] for row in rows))
    page.goto(serve(train(run, write_ratings(tmp_path), catalog)).url)
    titles(page).first.click()
    expect(page.locator("#list-title")).to_have_text("Similar items")
    expect(page.locator("#kind-content")).to_be_visible(visible=has_embeddings)
    expect(page.locator("#search-form")).to_be_hidden()
    expect(page.locator("#cold-title")).to_be_hidden()


def test_the_demo_says_what_it_matches_and_when_nothing_does(shop: Page) -> None:
    expect(shop.locator("#query")).to_have_attribute("placeholder", "Search for a word of a title or category")
    shop.locator("#query").fill("shoes")
    expect(shop.locator("#list-note")).to_contain_text("Nothing matches “shoes” well")
    expect(titles(shop)).to_have_count(0)


def test_a_search_finds_what_the_user_has_bought(shop: Page) -> None:
    bought = shop.locator("#history .row", has_text="bought").first.locator(".title").inner_text()
    shop.locator("#query").fill(bought)
    expect(shop.locator("#list-title")).to_have_text(f"Results for “{bought}”")
    expect(titles(shop).first).to_have_text(bought)
