"""The web page and Swagger UI on the demo."""

import re

from conftest import Server
from playwright.sync_api import Page, expect

from .shop import titles, titles_from_curl


def test_opens_on_a_user_with_history_pictures_reasons_and_quality(shop: Page) -> None:
    expect(shop.locator("#list-title")).to_have_text("Recommended for user 1001")
    expect(titles(shop, "history").first).to_have_text(re.compile(r"^(Red|Blue|Green|Yellow|Black|White) "))
    expect(shop.locator(".card > .picture img")).to_have_count(12)
    expect(shop.locator("#quality")).to_contain_text(re.compile(r"This model0\.\d+Popular"))
    assert shop.locator(".reasons li > span:last-child").first.inner_text() in titles(shop, "history").all_inner_texts()
    assert titles_from_curl(shop) == titles(shop).all_inner_texts()


def test_users_are_typed_drawn_and_kept_in_the_address(shop: Page) -> None:
    shop.get_by_role("button", name="Random").click()
    expect(shop.locator("#list-title")).not_to_have_text("Recommended for user 1001")
    shop.locator("#user").fill("nobody")
    expect(shop.locator("#history-note")).to_contain_text("no events")
    expect(shop.locator("#list-source")).to_contain_text("popular")
    shop.reload()
    expect(shop.locator("#list-title")).to_have_text("Recommended for user nobody")


def test_a_basket_steers_a_new_visitors_list(shop: Page) -> None:
    shop.get_by_role("button", name="New visitor").click()
    expect(shop.locator("#list-source")).to_contain_text("popular")
    shop.locator("#search").fill("TENT green")
    expect(titles(shop, "browse")).to_have_text(["Green tent"])
    shop.locator("#browse .add").click()
    expect(shop.locator("#list-source")).to_have_text("from the basket")
    expect(shop.locator(".card").first).to_contain_text(re.compile("Camping.*Because of.*Green tent"))
    shop.get_by_role("button", name="Remove Green tent").click()
    expect(shop.locator("#list-source")).to_contain_text("popular")


def test_a_filter_holds_and_a_wrong_one_says_why(shop: Page) -> None:
    shop.locator("#filter").fill("prize < 20")
    expect(shop.locator("#list-error")).to_contain_text("there is no field `prize`")
    shop.locator("#filter").fill("category = 'Toys'")
    expect(shop.locator(".card .details")).to_contain_text(["Toys"] * 12)
    expect(shop.locator("#list-error")).to_be_hidden()
    shop.locator("#filter").fill("price < 0")
    expect(shop.locator("#list-note")).to_have_text("No item qualifies.")


def test_each_field_offers_a_valid_condition(shop: Page) -> None:
    expect(shop.locator(".field")).to_have_text(["title", "category", "colour", "brand", "price", "on_sale", "stores"])
    for field in shop.locator(".field").all():
        with shop.expect_response("**/predict") as reply:
            field.click()
        assert reply.value.ok, reply.value.text()


def test_variety_changes_the_list(shop: Page) -> None:
    by_score = titles(shop).all_inner_texts()
    shop.locator("#diversity").fill("0.9")
    expect(titles(shop)).not_to_have_text(by_score)
    shop.locator("#max-per-count").fill("1")
    shop.locator("#max-per-field").select_option("category")
    expect(titles(shop)).to_have_count(8)


def test_an_item_leads_to_its_neighbours(shop: Page) -> None:
    item = titles(shop).first.inner_text()
    titles(shop).first.click()
    expect(shop.locator("#list-title")).to_have_text("Similar items")
    shop.get_by_role("button", name="Bought together").click()
    expect(shop.locator("#list-title")).to_have_text("Bought together")
    assert item not in titles(shop).all_inner_texts()
    assert titles_from_curl(shop) == titles(shop).all_inner_texts()
    shop.get_by_role("button", name="Back to recommendations").click()
    expect(titles(shop).first).to_have_text(item)


def test_the_command_can_be_copied(shop: Page) -> None:
    shop.context.grant_permissions(["clipboard-read", "clipboard-write"])
    shop.locator("#copy").click()
    expect(shop.locator("#copy")).to_have_text("Copied")
    assert shop.evaluate("navigator.clipboard.readText()") == shop.locator("#curl").inner_text()


def test_fits_narrow_screens(shop: Page) -> None:
    for width in (320, 800, 1200):
        shop.set_viewport_size({"width": width, "height": 700})
        assert shop.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_keeps_to_its_origin_under_a_strict_policy(page: Page, demo: Server) -> None:
    urls: list[str] = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(demo.url, wait_until="networkidle")
    assert f"{demo.url}/predict" in urls
    assert [url for url in urls if not url.startswith((f"{demo.url}/", "data:"))] == []
    headers = page.request.get(demo.url).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["referrer-policy"] == "no-referrer"
