"""A Chromium page that fails its test on a script error or a request to another host."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Run, Serve, Server, Start
from playwright.sync_api import Browser, ConsoleMessage, Page, Route, expect, sync_playwright

from .shop import ADMIN_KEY, KEYS, Site, give_key, titles

OTHER_HOSTS = re.compile(r"^https?://(?!127\.0\.0\.1:)")
SCREENS = {"desktop": (1440, 900), "phone": (375, 667)}

expect.set_options(timeout=15_000)


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    installed = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    problems: list[str] = []

    def refuse(route: Route) -> None:
        problems.append(f"asked for {route.request.url}")
        route.abort()

    def note_violation(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        context.set_default_timeout(10_000)
        context.route(OTHER_HOSTS, refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", note_violation)
        yield page
    assert problems == []


@pytest.fixture(scope="package")
def demo(start: Start) -> Iterator[Server]:
    with start("demo") as server:
        yield server


@pytest.fixture
def shop(page: Page, demo: Server) -> Page:
    page.goto(demo.url)
    expect(titles(page)).to_have_count(12)
    return page


@pytest.fixture(scope="package")
def films(run: Run, serve: Serve, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """MovieLens, behind keys."""
    data = Path(os.environ["ALSIKE_TEST_DATA"]) / "ml-latest-small"
    models = tmp_path_factory.mktemp("films") / "models"
    run("train", data / "ratings.csv", "--catalog", data / "movies.csv", "--plain", "--factors", 16, "--models", models)
    with serve(models, env=KEYS) as server:
        yield server


@pytest.fixture(params=[f"{model}-{screen}" for model in ("demo", "films") for screen in SCREENS])
def site(request: pytest.FixtureRequest, page: Page) -> Site:
    """The page as an admin sees it, on the demo and on a real model with keys, at each width."""
    model, screen = request.param.split("-")
    width, height = SCREENS[screen]
    page.set_viewport_size({"width": width, "height": height})
    url = request.getfixturevalue(model).url
    page.goto(url)
    if model == "films":
        give_key(page, ADMIN_KEY)
    expect(titles(page)).to_have_count(12)
    return Site(page, url, request.param)
