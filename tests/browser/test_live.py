"""The web page with live events and keys."""

from pathlib import Path

import pytest
from conftest import Run, Serve, Start
from playwright.sync_api import Page, Route, expect

from .shop import titles, titles_from_curl, train, write_catalog_with_pictures, write_ratings

API_KEY = "api-key-for-the-browser-tests"
ADMIN_KEY = "admin-key-for-the-browser-tests"
KEYS = {"ALSIKE_API_KEY": API_KEY, "ALSIKE_ADMIN_KEY": ADMIN_KEY}


@pytest.fixture
def models(run: Run, tmp_path: Path) -> Path:
    return train(run, write_ratings(tmp_path), write_catalog_with_pictures(tmp_path))


def give_key(page: Page, key: str) -> None:
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Use key").click()


def test_an_event_joins_the_history_and_changes_the_list(page: Page, start: Start) -> None:
    with start("demo") as demo:
        page.goto(demo.url)
        item = titles(page).first.inner_text()
        expect(page.locator(".card .send").first).to_have_text("purchase")
        page.locator("#event-type").select_option("view")
        with page.expect_request("**/events") as request:
            page.locator(".card .send").first.click()
        assert '"event":"view"' in (request.value.post_data or "")
        expect(page.locator("#list-note")).to_contain_text(f"Sent “view” for {item}")
        expect(titles(page, "history").first).to_have_text(item)
        assert item in titles(page).all_inner_texts()

        item = titles(page).first.inner_text()
        page.locator("#event-type").select_option("purchase")
        page.locator(".card .send").first.click()
        expect(page.locator("#list-note")).to_contain_text(f"Sent “purchase” for {item}")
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
    expect(page.locator("#list-error")).to_contain_text("may have been stored")
    with page.expect_response("**/events") as reply:
        like.click()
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
    expect(page.locator("#list-note")).to_contain_text("Sent")


def test_the_admin_key_gives_history_and_outlasts_a_reload(page: Page, serve: Serve, models: Path) -> None:
    page.goto(f"{serve(models, env=KEYS).url}/#user=u1")
    give_key(page, API_KEY)
    expect(page.locator("#history-note")).to_contain_text("admin key")
    page.get_by_role("button", name="Change key").click()
    give_key(page, ADMIN_KEY)
    expect(titles(page, "history")).to_have_count(12)
    page.reload()
    expect(titles(page, "history")).to_have_count(12)
