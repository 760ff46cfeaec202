"""The web page on catalogues of other shapes."""

import re
from pathlib import Path

from conftest import Run, Serve
from playwright.sync_api import Page, expect

from .shop import (
    ITEMS,
    MARKUP,
    PICTURE,
    titles,
    titles_from_curl,
    train,
    write_catalog_with_pictures,
    write_ratings,
    write_table,
)


def test_markup_and_quotes_stay_text(page: Page, run: Run, serve: Serve, tmp_path: Path) -> None:
    ids = [f"<b>'{item}\"/?#%" for item in range(ITEMS)]
    rows = [(item_id, f"{MARKUP} {at}", "<i>it's</i>") for at, item_id in enumerate(ids)]
    catalog = write_table(tmp_path / "catalog.csv", [("item_id", "title", '<u>"kind"'), *rows])
    page.goto(serve(train(run, write_ratings(tmp_path, ids, user_prefix=MARKUP), catalog)).url)

    expect(page.locator("#list-title")).to_have_text(f"Recommended for user {MARKUP}0")
    for list_id in ("recommendations", "history", "browse"):
        expect(titles(page, list_id).first).to_contain_text(MARKUP)
    page.locator(".card .add").first.click()
    expect(page.locator("#list-note")).to_contain_text(MARKUP)
    with page.expect_response("**/predict") as reply:
        page.locator(".field").last.click()
    assert reply.value.ok
    assert titles_from_curl(page) == titles(page).all_inner_texts()
    expect(page.locator("main").locator("img, script, i, u, .title b")).to_have_count(0)


def test_search_takes_quotes_and_wildcards_as_they_are(page: Page, run: Run, serve: Serve, tmp_path: Path) -> None:
    odd = {"%": "100% wool", "_": "snake_case", "'": "Baker's dozen", "\\": "back\\slash"}
    names = [*odd.values(), *(f"Thing {item}" for item in range(len(odd), ITEMS))]
    catalog = write_table(tmp_path / "catalog.csv", [("item_id", "name"), *enumerate(names)])
    page.goto(serve(train(run, write_ratings(tmp_path), catalog)).url)
    for text, title in odd.items():
        page.locator("#search").fill(text)
        expect(titles(page, "browse")).to_have_text([title])


def test_no_catalogue_and_a_long_history(page: Page, run: Run, serve: Serve, tmp_path: Path) -> None:
    page.goto(serve(train(run, write_ratings(tmp_path))).url)
    expect(titles(page)).to_have_text([re.compile(r"^Item \d+$")] * 12)
    expect(page.locator("#quality-note")).to_contain_text("alsike evaluate")
    expect(page.locator("#history-count")).to_have_text("45 items")
    for shown in (40, 45):
        page.locator("#more-history").click()
        expect(titles(page, "history")).to_have_count(shown)
    expect(page.locator("#more-history")).to_be_hidden()
    page.locator("#more-items").click()
    expect(titles(page, "browse")).to_have_count(40)
    page.locator("#search").fill("42")
    expect(titles(page, "browse")).to_have_text(["Item 42"])


def test_a_catalogue_with_no_header(page: Page, run: Run, serve: Serve, tmp_path: Path) -> None:
    rows = [(item, "Drama|Comedy", "PG", f"Film {item}") for item in range(ITEMS)]
    page.goto(serve(train(run, write_ratings(tmp_path), write_table(tmp_path / "catalog.csv", rows))).url)
    expect(page.locator(".card .details").first).to_have_text("Drama, Comedy · PG")
    assert titles_from_curl(page, "column_4") == titles(page).all_inner_texts()


def test_picture_files_load_and_a_missing_one_has_a_placeholder(
    page: Page, run: Run, serve: Serve, tmp_path: Path
) -> None:
    page.goto(serve(train(run, write_ratings(tmp_path), write_catalog_with_pictures(tmp_path))).url)
    page.locator("#search").fill("0")
    expect(page.locator("#browse img")).to_have_count(5)
    expect(page.locator("#browse .row", has=page.locator(".placeholder"))).to_contain_text("Thing 0")


def test_pictures_on_another_host_load_with_no_referrer(page: Page, run: Run, serve: Serve, tmp_path: Path) -> None:
    host = "https://shop.invalid"
    rows = [(item, f"{host}/page/{item}", f"{host}/{item}.gif") for item in range(ITEMS)]
    catalog = write_table(tmp_path / "catalog.csv", [("item_id", "link", "url"), *rows])
    page.route(f"{host}/*.gif", lambda route: route.fulfill(body=PICTURE, content_type="image/gif"))
    with page.expect_request(f"{host}/*") as request:
        page.goto(serve(train(run, write_ratings(tmp_path), catalog)).url)
    expect(page.locator(".card > .picture img")).to_have_count(12)
    assert not request.value.headers.get("referer")


def test_search_ignores_case_and_accents_and_finds_items_with_no_events(
    page: Page, run: Run, serve: Serve, tmp_path: Path
) -> None:
    ids = [f"SKU-{item}a" for item in range(ITEMS)]
    rows = [(ids[0], "Amélie"), *((item_id, f"Thing {item_id[4:-1]}") for item_id in ids[1:]), ("new", "Crème brûlée")]
    catalog = write_table(tmp_path / "catalog.csv", [("item_id", "title"), *rows])
    page.goto(serve(train(run, write_ratings(tmp_path, ids), catalog)).url)
    for text, title in [("amelie", "Amélie"), ("sku-7A", "Thing 7"), ("BRULEE creme", "Crème brûlée")]:
        page.locator("#search").fill(text)
        expect(titles(page, "browse")).to_have_text([title])
    expect(page.locator("#browse")).to_contain_text("No events yet")
