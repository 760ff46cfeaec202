"""A Chromium page that fails its test on a script error or a request to another host."""

import re
import shutil
from collections.abc import Iterator

import pytest
from conftest import Server, Start
from playwright.sync_api import Browser, ConsoleMessage, Page, Route, expect, sync_playwright

from .shop import titles

OTHER_HOSTS = re.compile(r"^https?://(?!127\.0\.0\.1:)")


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
