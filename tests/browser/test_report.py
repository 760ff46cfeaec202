"""The page that `evaluate --html` writes."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest
from conftest import Argument, Run
from playwright.sync_api import Page, expect

from .shop import ITEMS, MARKUP, check_usable, write_ratings, write_table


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
    check_usable(page)


def write_purchases(folder: Path, users: int, tastes: int) -> Path:
    """Each user buys ten items within one taste, whose first items sell best."""
    draws = random.Random(1)
    rows = []
    for user in range(users):
        items = sorted(range(200 // tastes), key=lambda item: draws.expovariate(1 / (item + 1)))[:10]
        draws.shuffle(items)
        rows += [(user, f"{user % tastes}-{item}", f"2026-03-{day + 1:02}") for day, item in enumerate(items)]
    return write_table(folder / "orders.csv", [("user_id", "item_id", "timestamp"), *rows])


@pytest.mark.parametrize(
    ("users", "tastes", "factors", "headline"),
    [(600, 8, 8, "Ship it"), (600, 1, 100, "Worse than showing"), (20, 2, 2, "Too little data")],
)
def test_opens_with_a_verdict_on_named_data(
    page: Page, run: Run, tmp_path: Path, users: int, tastes: int, factors: int, headline: str
) -> None:
    days = [datetime.now(UTC).date()]
    figures = open_report(page, run, write_purchases(tmp_path, users, tastes), "--plain", "--factors", factors)
    days.append(datetime.now(UTC).date())

    expect(page.locator("h1")).to_have_text("Evaluation on orders.csv")
    expect(page.locator("header")).to_contain_text(f"{10 * users:,} events from 2026-03-01 to 2026-03-10")
    assert any(f"on {day}" in page.locator("header").inner_text() for day in days)
    expect(page.locator("#verdict h2")).to_contain_text(headline)
    expect(page.locator("#verdict p").first).to_contain_text(f"{100 * figures['model']['hit_rate']:.0f} of 100 users")
    expect(page.locator("#next tr", has_text="This model")).to_contain_text(f"{figures['next']['model']['ndcg']:.4f}")
    expect(page.locator("#measures dt")).to_have_text(page.locator("#measures th[scope=col]").all_inner_texts())
    if headline != "Ship it":
        expect(page.locator("#measures tr", has_text="This model").locator("td").first).not_to_have_class("best")
    if users < 50:
        expect(page.locator(".best")).to_have_count(0)
    check_usable(page)
