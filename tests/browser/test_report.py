"""The page that `evaluate --html` writes."""

import json
from pathlib import Path
from typing import Any

from conftest import Argument, Run
from playwright.sync_api import Page, expect

from .shop import ITEMS, MARKUP, write_ratings, write_table


def open_report(page: Page, run: Run, events: Path, *flags: Argument) -> dict[str, Any]:
    report = events.parent / "report.html"
    figures: dict[str, Any] = json.loads(run("evaluate", events, "--json", "--html", report, *flags).stdout)
    page.goto(report.as_uri())
    return figures


def test_shows_the_figures_and_keeps_markup_as_text(page: Page, run: Run, tmp_path: Path) -> None:
    rows = [(item, "Toys", f"{MARKUP} {item}") for item in range(ITEMS)]
    catalog = write_table(tmp_path / "catalog.csv", [("item_id", "shelf_name", "title"), *rows])
    figures = open_report(page, run, write_ratings(tmp_path, user_prefix=MARKUP), "--plain", "--catalog", catalog)

    expect(page.locator("#measures tr", has_text="This model")).to_contain_text(f"{figures['model']['ndcg']:.4f}")
    expect(page.locator("#comparison .whisker")).to_have_count(2 * (1 + len(figures["baselines"])))
    slices = figures["ndcg_by_history_length"] + figures["recall_by_item_popularity"]
    expect(page.locator(".slice")).to_contain_text([part["label"] for part in slices])
    expect(page.locator("#held-out")).to_contain_text(f"In all{figures['test']['rows']}")
    expect(page.locator("#samples h3").first).to_contain_text(MARKUP)
    expect(page.locator("#samples li").first).to_contain_text(MARKUP)
    expect(page.locator("script, [src], [href]")).to_have_count(0)


def test_explicit_ratings_with_no_catalogue_on_a_phone(page: Page, run: Run, tmp_path: Path) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    figures = open_report(page, run, write_ratings(tmp_path), "--explicit")

    expect(page.locator("#comparison h3")).to_have_text(["RMSE", "MAE", "NDCG@20", "Recall@20"])
    expect(page.locator("figure", has_text="RMSE").locator("span")).to_have_text(["This model", "Biases alone"])
    expect(page.locator("figure", has_text="NDCG")).not_to_contain_text("Biases")
    biases = page.locator("#measures tr", has_text="Biases alone")
    expect(biases).to_contain_text(f"{figures['baselines']['biases']['rmse']:.4f}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
