"""What must hold on the demo and on a real model with keys, on a desktop and on a phone."""

import re

from playwright.sync_api import Page, Route, expect

from .shop import Site, check_usable, filter_box, set_user, settled, titles


def view(page: Page) -> list[object]:
    settled(page)
    boxes = [page.locator(f"#{box}").input_value() for box in ("user", "filter", "search", "query")]
    lists = [titles(page, name).all_inner_texts() for name in ("recommendations", "basket", "browse")]
    return [page.locator("#list-title").inner_text(), boxes, lists]


def test_the_first_screen_has_a_recommendation_and_history_says_what_happened(site: Site) -> None:
    page = site.page
    expect(titles(page).first).to_be_in_viewport(ratio=1)
    story = r"^2026-\d\d-\d\d · viewed" if site.is_demo else r"^\d{4}-\d\d-\d\d · rated [\d.]+$"
    expect(page.locator("#history .past").first).to_have_text(re.compile(story))
    assert page.locator(".details").evaluate_all("all => all.every(it => it.scrollWidth <= it.clientWidth)")
    check_usable(page)
    page.emulate_media(color_scheme="dark")
    check_usable(page)


def test_back_and_a_copied_link_give_the_same_view(site: Site) -> None:
    page = site.page
    opening = view(page)
    page.locator(".card .add").first.click()
    expect(titles(page, "basket")).to_have_count(1)
    for box, text in [(filter_box(page), "item_id != '1'"), (page.locator("#search"), "red")]:
        box.fill(text)
        box.press("Enter")
    before = view(page)
    titles(page).first.click()
    expect(page.locator("#list-title")).to_have_text("Similar items")
    similar = view(page)

    page.reload()
    expect(titles(page)).to_have_count(12)
    assert view(page) == similar
    page.go_back()
    expect(page.locator("#list-title")).to_contain_text("Recommended")
    assert view(page) == before
    for _ in range(3):
        page.go_back()
    expect(titles(page, "basket")).to_have_count(0)
    assert view(page) == opening


def test_a_wrong_filter_is_corrected_and_leaves_no_card_to_click(site: Site) -> None:
    page = site.page
    field, value = ("category", "Kitchen") if site.is_demo else ("genres", "Comedy")
    filter_box(page).fill(f"{field} = {value}")
    expect(page.locator("#list-error code")).to_have_text(f"{field} = '{value}'")
    expect(page.locator("#recommendations")).to_have_attribute("inert", "")
    check_usable(page)
    set_user(page, "someone else")
    expect(titles(page)).to_have_count(0)
    page.get_by_role("button", name="Use this filter").click()
    expect(page.locator(".card .details")).to_contain_text([value] * 12)

    filter_box(page).fill(f"{field} = '{value[:-2]}{value[-1]}'")
    expect(page.locator("#list-error")).to_contain_text("no item has")
    expect(page.locator("#list-error code")).to_have_text(f"{field} = '{value}'")

    either = f"{field} = '{value}' OR {field} = 'or'"
    filter_box(page).fill(either)
    page.locator(".field").first.click()
    expect(filter_box(page)).to_have_value(re.compile(rf"^\({either}\) AND title = "))


def test_a_double_click_stores_one_event_and_says_for_whom(site: Site) -> None:
    page = site.page
    user = f"hasty-{site.name}"
    set_user(page, user)
    item = titles(page).last.inner_text()
    page.locator(".card .send").last.hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#notice")).to_contain_text(f"of {item} for user {user}")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
    settled(page)
    # The second click, on whichever card has taken the place of the first.
    page.locator(".card .send").last.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.locator(".card .add").first.click()
    expect(titles(page, "basket")).to_have_count(1)
    assert len(site.call("GET", f"/users/{user}")["events"]) == 1


def test_cards_cannot_be_clicked_while_another_users_list_is_awaited(site: Site) -> None:
    page = site.page
    held: list[Route] = []
    page.route("**/predict", lambda route: held.append(route))
    page.get_by_role("button", name="Random").click()
    expect(page.locator("#recommendations")).to_have_attribute("inert", "")
    expect(page.locator("#connection")).to_have_text("Waiting for the server…")
    expect(page.locator("#connection")).to_be_in_viewport()
    held.pop().continue_()
    expect(page.locator("#recommendations")).not_to_have_attribute("inert", "")
    expect(page.locator("#connection")).to_be_empty()


def test_the_keyboard_keeps_its_place(site: Site) -> None:
    page = site.page
    set_user(page, f"typist-{site.name}")
    for control, successor in [
        (".card .send >> nth=2", ".card .title >> nth=2"),
        (".card .add >> nth=1", ".card .title >> nth=1"),
        ("#basket button", "#person h2 >> nth=0"),
        ("#browse .add >> nth=0", "#browse .add >> nth=0"),
        (".card .title >> nth=3", ".card .title >> nth=3"),
        ("#leave-focus", "#list-title"),
    ]:
        address, notice = page.url, page.locator("#notice").inner_text()
        page.locator(control).press("Enter")
        expect(page.locator(successor)).to_be_focused()
        assert page.url != address or page.locator("#notice").inner_text() != notice
        settled(page)
