"""Small made-up shops, and what several tests ask of the page."""

import base64
import csv
import json
import random
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from conftest import Run, environment
from playwright.sync_api import Locator, Page

ITEMS = 60
MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script> &amp; "it\'s" $(echo 3)'
PICTURE = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")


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
