"""The web page with live events and keys."""

import re
from pathlib import Path

import pytest
from conftest import Run, Serve, Server
from playwright.sync_api import Page, Route, expect

from .shop import (
    ADMIN_KEY,
    API_KEY,
    KEYS,
    check_usable,
    give_key,
    titles,
    titles_from_curl,
    train,
    write_catalog_with_pictures,
    write_ratings,
)


@pytest.fixture
def models(run: Run, tmp_path: Path) -> Path:
    return train(run, write_ratings(tmp_path), write_catalog_with_pictures(tmp_path))


def test_an_event_joins_the_history_and_changes_the_list(page: Page, demo: Server) -> None:
    page.goto(f"{demo.url}/#user=1500")
    item = titles(page).first.inner_text()
    expect(page.locator(".card .send").first).to_have_text("purchase")
    page.locator("#event-type").select_option("view")
    with page.expect_request("**/events") as request:
        page.locator(".card .send").first.click()
    assert '"event":"view"' in (request.value.post_data or "")
    expect(page.locator("#list-note")).to_contain_text(f"Stored the “view” of {item} for user 1500")
    expect(titles(page, "history").first).to_have_text(item)
    assert item in titles(page).all_inner_texts()

    item = titles(page).first.inner_text()
    page.locator("#event-type").select_option("purchase")
    page.locator(".card .send").first.click()
    expect(page.locator("#list-note")).to_contain_text(f"Stored the “purchase” of {item}")
    expect(page.locator(".change.new").first).to_be_visible()
    assert item not in titles(page).all_inner_texts()


def test_a_first_event_with_no_type_makes_a_user_known(page: Page, serve: Serve, models: Path) -> None:
    page.goto(f"{serve(models).url}/#user=newcomer")
    expect(page.locator("#history-note")).to_contain_text("no events")
    expect(page.locator("#list-source")).to_contain_text("popular")
    item = titles(page, "browse").first.inner_text()
    page.locator("#browse").get_by_role("button", name="Like").first.click()
    expect(titles(page, "history")).to_have_text([item])
    expect(page.locator("#list-source")).not_to_contain_text("popular")


@pytest.mark.parametrize("status", [503, None])
def test_an_event_with_no_clear_reply_may_be_stored_and_counts_once(
    page: Page, serve: Serve, models: Path, status: int | None
) -> None:
    def spoil_reply(route: Route) -> None:
        route.fetch()
        if status is None:
            route.abort()
        else:
            route.fulfill(status=status, json={"detail": "try again"})

    page.goto(f"{serve(models).url}/#user=newcomer")
    like = page.locator("#browse").get_by_role("button", name="Like").first
    page.route("**/events", spoil_reply, times=1)
    like.click()
    expect(page.locator("#notice")).to_contain_text("for user newcomer may have been stored")
    if status is None:
        page.reload()
    with page.expect_response("**/events") as reply:
        (like if status is None else page.get_by_role("button", name="Send again")).click()
    assert reply.value.json() == {"accepted": 0, "duplicates": 1}


def test_the_api_key_gives_lists_and_pictures_but_no_history(page: Page, serve: Serve, models: Path) -> None:
    page.goto(f"{serve(models, env=KEYS).url}/#user=u1")
    give_key(page, "wrong")
    expect(page.locator("#key-error")).to_contain_text("did not accept")
    give_key(page, API_KEY)
    expect(titles(page)).to_have_count(12)
    expect(page.locator(".card img").first).to_be_visible()
    expect(page.locator("#history-note")).to_contain_text("admin key")
    assert API_KEY not in page.content()
    assert titles_from_curl(page, ALSIKE_API_KEY=API_KEY) == titles(page).all_inner_texts()
    page.locator(".card .send").first.click()
    expect(page.locator("#question")).to_contain_text("User u1 may have rated")
    page.get_by_role("button", name="Replace the rating").click()
    expect(page.locator("#notice")).to_contain_text("for user u1")

    page.get_by_role("link", name="Scenarios").click()
    expect(page.locator("#scenarios-view")).to_be_hidden()
    page.get_by_role("button", name="Enter the admin key").click()
    give_key(page, ADMIN_KEY)
    expect(page.locator("#scenario-title")).to_have_text("New scenario")


def test_the_admin_key_gives_history_and_outlasts_a_reload(page: Page, serve: Serve, models: Path) -> None:
    page.goto(f"{serve(models, env=KEYS).url}/#user=u1")
    give_key(page, API_KEY)
    expect(page.locator("#history-note")).to_contain_text("admin key")
    page.get_by_role("button", name="Change key").click()
    give_key(page, ADMIN_KEY)
    expect(titles(page, "history")).to_have_count(12)
    page.reload()
    expect(titles(page, "history")).to_have_count(12)


def test_a_cancelled_or_mistyped_key_loses_nothing(page: Page, serve: Serve, models: Path) -> None:
    page.goto(serve(models, env=KEYS).url)
    page.get_by_role("button", name="Cancel").click()
    check_usable(page)
    page.get_by_role("button", name="Enter a key").click()
    give_key(page, ADMIN_KEY)
    expect(titles(page)).to_have_count(12)

    page.get_by_role("button", name="Change key").click()
    give_key(page, "mistyped")
    expect(page.locator("#key-error")).to_contain_text("did not accept")
    check_usable(page)
    page.keyboard.press("Escape")
    page.reload()
    expect(titles(page, "history")).to_have_count(20)


def test_a_like_asks_before_it_replaces_a_rating(page: Page, films: Server) -> None:
    page.goto(f"{films.url}/#user=5&find=toy+story+1995")
    give_key(page, ADMIN_KEY)
    like = page.locator("#browse").get_by_role("button", name="Like")
    like.click()
    expect(page.locator("#question")).to_contain_text("User 5 rated Toy Story (1995) 4.")
    check_usable(page)
    page.get_by_role("button", name="Cancel").click()
    like.click()
    expect(page.locator("#question-dialog")).to_be_visible()
    expect(page.locator("#question")).to_contain_text("(1995) 4.")
    page.get_by_role("button", name="Replace the rating").click()
    expect(page.locator("#history .row").first).to_contain_text(re.compile(r"Toy Story.*rated 5"))
