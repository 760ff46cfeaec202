"""Small made-up shops, and what several tests ask of the page."""

import base64
import csv
import json
import os
import random
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conftest import Run, environment
from playwright.sync_api import Locator, Page, expect

ITEMS = 60
MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script> &amp; "it\'s" $(echo 3)'
PICTURE = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")
API_KEY = "api-key-for-the-browser-tests"
ADMIN_KEY = "admin-key-for-the-browser-tests"
KEYS = {"ALSIKE_API_KEY": API_KEY, "ALSIKE_ADMIN_KEY": ADMIN_KEY}
AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


@dataclass
class Site:
    page: Page
    url: str
    name: str
    """Such as `demo-phone`. Tests that share a server name what they write after it."""

    @property
    def is_demo(self) -> bool:
        return self.name.startswith("demo")

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        data = None if body is None else json.dumps(body)
        reply = self.page.request.fetch(self.url + path, method=method, headers=headers, data=data)
        assert reply.ok, reply.text()
        return reply.json()


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def write_ratings(folder: Path, item_ids: Sequence[object] = range(ITEMS), user_prefix: str = "u") -> Path:
    """User 0 has rated 45 items, and every other user 12."""
    draws = random.Random(1)
    rows = [
        (f"{user_prefix}{user}", item, draws.randint(3, 5))
        for user in range(80)
        for item in draws.sample(item_ids, 12 if user else 45)
    ]
    return write_table(folder / "ratings.csv", [("user_id", "item_id", "rating"), *rows])


def write_catalog_with_pictures(folder: Path) -> Path:
    """Every item has a picture file but item 0."""
    (folder / "red.gif").write_bytes(PICTURE)
    rows = [(item, f"Thing {item}", "red.gif" if item else "missing.gif") for item in range(ITEMS)]
    return write_table(folder / "catalog.csv", [("item_id", "title", "photo"), *rows])


def train(run: Run, events: Path, catalog: Path | None = None) -> Path:
    models = events.parent / "models"
    flags = ["--catalog", str(catalog)] if catalog else []
    run("train", events, "--plain", "--factors", 8, "--models", models, *flags)
    return models


def titles(page: Page, list_id: str = "recommendations") -> Locator:
    return page.locator(f"#{list_id} .title")


def titles_from_curl(page: Page, title_field: str = "title", folder: Path | None = None, **variables: str) -> list[str]:
    """Runs the command that the page shows in a real shell."""
    command = ["sh", "-c", page.locator("#curl").inner_text()]
    env = environment({"no_proxy": "*", **variables})
    result = subprocess.run(command, env=env, cwd=folder, capture_output=True, check=True)
    reply: dict[str, Any] = json.loads(result.stdout)
    return [item["fields"][title_field] for item in reply["recommendations"]]


def give_key(page: Page, key: str) -> None:
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Use key").click()


def settled(page: Page) -> None:
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def set_user(page: Page, user: str) -> None:
    page.locator("#user").fill(user)
    expect(page.locator("#list-title")).to_have_text(f"Recommended for user {user}")
    settled(page)


def filter_box(page: Page) -> Locator:
    if not page.locator("#filter").is_visible():
        page.get_by_text("Filter and variety").click()
    return page.locator("#filter")


def check_usable(page: Page) -> None:
    """The page fits its width, and axe-core finds nothing serious. ALSIKE_SCREENSHOTS names a folder for a picture."""
    settled(page)
    page.wait_for_function("() => document.getAnimations().length === 0")
    if folder := os.environ.get("ALSIKE_SCREENSHOTS"):
        test = os.environ["PYTEST_CURRENT_TEST"].split("::")[-1].split()[0]
        number = len([path for path in Path(folder).iterdir() if path.name.startswith(test)])
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=Path(folder) / f"{test}-{number}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [it for it in violations if it["impact"] in ("serious", "critical")]
    assert [(it["id"], [node["html"] for node in it["nodes"][:3]]) for it in serious] == []
