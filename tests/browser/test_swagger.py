"""Swagger UI, offline."""

import json

from conftest import Server
from playwright.sync_api import Locator, Page, expect

from .shop import ADMIN_KEY


def execute(page: Page, method: str, path: str, status: str = "200") -> Locator:
    """Runs an operation's example, and gives the body of the reply."""
    operation = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").or_(operation.locator(".execute")).wait_for()
    if not operation.locator(".execute").is_visible():
        operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text(status)
    return operation.locator(".live-responses-table .microlight").first


def test_lists_come_first_and_work_with_no_key(page: Page, demo: Server) -> None:
    page.goto(f"{demo.url}/docs")
    expect(page.locator(".opblock-summary-path").first).to_have_text("/predict")
    assert json.loads(execute(page, "post", "/predict").inner_text())["source"] == "personal"


def test_after_authorize_the_examples_name_real_users_and_items(page: Page, films: Server) -> None:
    page.goto(f"{films.url}/docs")
    execute(page, "post", "/predict", status="401")
    execute(page, "get", "/users/{id}", status="401")
    page.locator(".auth-wrapper .authorize").click()
    page.locator(".modal-ux input").fill(ADMIN_KEY)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .btn-done").click()
    expect(page.locator(".opblock.is-open")).to_have_count(0)
    assert json.loads(execute(page, "post", "/predict").inner_text())["source"] == "personal"
    assert json.loads(execute(page, "get", "/users/{id}").inner_text())["history"]
    assert json.loads(execute(page, "get", "/items/{id}").inner_text())["title"]
