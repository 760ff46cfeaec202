"""Editing scenarios and running experiments on the web page."""

import re

from playwright.sync_api import Page, expect

from .shop import MARKUP, Site, check_usable, settled, titles


def agree(page: Page, button: str) -> None:
    page.get_by_role("button", name=button, exact=True).click()
    page.locator("#agree").click()


def test_a_scenario_is_edited_beside_its_preview_and_then_tested(site: Site) -> None:
    page, name = site.page, site.name
    field, value = ("category", "Toys") if site.is_demo else ("genres", "Comedy")
    user = page.locator("#user").input_value()
    page.get_by_role("link", name="Scenarios").click()
    page.get_by_role("button", name="New scenario").click()
    page.locator("#scenario-name").fill(name)
    page.get_by_label("Number of items").fill("4")
    page.get_by_label("More options").fill('{"exclude": ')
    expect(page.locator("#preview-error")).to_contain_text("not valid JSON")
    page.get_by_label("More options").fill('{"fields": ["title"]}')
    page.locator("#scenario-filter").fill(f"{field} = “{value}”")
    page.locator("#preview-error").get_by_role("button", name="Use this filter").click()
    expect(page.locator("#preview .details")).to_contain_text([value] * 4)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#scenario-title")).to_have_text(f"Scenario {name}")
    expect(page.locator("#scenario-results-note")).to_contain_text("No page has shown")
    expect(titles(page, "preview")).to_have_count(4)

    row = site.call("POST", "/page", {"scenarios": [name], "user_id": user})["rows"][0]
    assert [item["fields"]["title"] for item in row["recommendations"]] == titles(page, "preview").all_inner_texts()
    page.get_by_label("Number of items").fill("3")
    expect(titles(page, "preview")).to_have_count(3)
    assert site.call("GET", f"/scenarios/{name}")["num_recommendations"] == 4
    page.get_by_role("button", name="Discard changes").click()
    expect(titles(page, "preview")).to_have_count(4)
    # Of all those lists, only the page's counts.
    expect(page.locator("#scenario-charts .total").first).to_have_text("1")
    check_usable(page)

    page.get_by_role("link", name="Experiments").click()
    page.get_by_role("button", name="New experiment").click()
    page.get_by_label("Name of the experiment").fill(name)
    page.locator("#experiment-scenario").select_option(name)
    page.locator("#experiment-description").fill(MARKUP)
    expect(page.locator(".sample").first).to_contain_text(row["recommendations"][0]["fields"]["title"])
    page.get_by_label("Share, in %").last.fill("25")
    check_usable(page)
    agree(page, "Start the experiment")
    expect(page.locator("#experiment-summary")).to_contain_text("too early to tell")
    expect(page.locator("#experiment-caveat")).to_have_text(MARKUP)
    assert [it["share"] for it in site.call("GET", f"/experiments/{name}/report")["variants"]] == [0.75, 0.25]

    page.get_by_label("Variant to promote").select_option("challenger")
    agree(page, "Promote")
    expect(page.locator("#experiment-facts")).to_contain_text("challenger became the scenario")
    assert site.call("GET", f"/scenarios/{name}")["list"] == "popular"
    agree(page, "Delete")
    expect(page.locator("#notice")).to_contain_text("Deleted")
    page.get_by_role("link", name="Scenarios").click()
    agree(page, "Delete")
    expect(page.locator("#notice")).to_contain_text("Deleted the scenario")
    assert name not in [it["name"] for it in site.call("GET", "/scenarios")["scenarios"]]


def test_the_demos_reports_are_drawn_and_labelled_as_simulated(shop: Page) -> None:
    url = shop.url.split("#")[0]
    report = shop.request.get(f"{url}experiments/simulated-shoppers/report").json()
    shop.goto(f"{url}#tab=experiments&experiment=simulated-shoppers")
    expect(shop.locator("#experiment-summary")).to_have_text(report["summary"])
    expect(shop.locator("#experiment-caveat")).to_contain_text("simulated")
    conversion = shop.locator("figure", has_text="Conversion")
    shown = [float(text.rstrip("%")) for text in conversion.locator(".bars b").all_inner_texts()]
    assert shown == [round(100 * variant["conversion"], 1) for variant in report["variants"]]
    check_usable(shop)
    shop.set_viewport_size({"width": 375, "height": 667})
    check_usable(shop)

    shop.set_viewport_size({"width": 1440, "height": 900})
    shop.get_by_role("link", name="Scenarios").click()
    shop.get_by_role("link", name=re.compile("^home")).click()
    results = shop.request.get(f"{url}scenarios/home/report").json()
    totals = [f"{results[measure]:,.0f}" for measure in ("lists", "clicks", "purchases", "revenue")]
    expect(shop.locator("#scenario-charts .total")).to_have_text(totals)
    expect(shop.locator("#scenario-caveat")).to_contain_text("simulated")
    check_usable(shop)


def test_every_scenario_of_the_demo_has_a_preview_and_is_saved_as_it_was(shop: Page) -> None:
    url = shop.url.split("#")[0]
    before = shop.request.get(f"{url}scenarios").json()["scenarios"]
    shop.get_by_role("link", name="Scenarios").click()
    for scenario in before:
        shop.locator(f"#scenario-menu [data-id='{scenario['name']}'] a").click()
        expect(shop.locator("#scenario-title")).to_have_text(f"Scenario {scenario['name']}")
        settled(shop)
        expect(shop.locator("#preview-error")).to_be_hidden()
        shop.get_by_role("button", name="Save").click()
        expect(shop.locator("#notice")).to_contain_text(f"Saved the scenario {scenario['name']}.")
    assert len(before) >= 8
    assert shop.request.get(f"{url}scenarios").json()["scenarios"] == before
