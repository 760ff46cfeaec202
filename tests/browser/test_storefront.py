"""A shop's own page, on another origin, shows rows and sends events through /alsike.js."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
import requests
from conftest import Start
from playwright.sync_api import Page, expect

from harness.daemon import eventually

KEY = "shop-key"
TOKEN_SECONDS = 2


@dataclass
class Shop:
    origin: str = ""
    recommender: str = ""
    tokens_made: int = 0

    @property
    def home(self) -> str:
        return f"{self.origin}/?recommender={self.recommender}"

    def call(self, method: str, route: str, body: object = None) -> Any:  # noqa: ANN401
        headers = {"Authorization": f"Bearer {KEY}"}
        return requests.request(method, self.recommender + route, json=body, headers=headers, timeout=30).json()

    def events_of(self, user: str) -> list[tuple[str, int]]:
        return [(event["event"], event["item_id"]) for event in self.call("GET", f"/users/{user}").get("events", [])]


@pytest.fixture(scope="module")
def store(start: Start) -> Iterator[Shop]:
    shop = Shop()

    class Site(SimpleHTTPRequestHandler):
        def __init__(self, *args: Any) -> None:  # noqa: ANN401
            super().__init__(*args, directory=str(Path(__file__).with_name("shop_page")))

        def do_GET(self) -> None:
            if self.path != "/token":
                return super().do_GET()
            shop.tokens_made += 1
            user = self.headers["Cookie"].removeprefix("user=")
            token = shop.call("POST", "/tokens", {"user_id": user, "expires_in": TOKEN_SECONDS})["token"]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(token.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        shop.origin = f"http://127.0.0.1:{site.server_port}"
        with start("demo", "--allow-origin", shop.origin, env={"ALSIKE_ADMIN_KEY": KEY}) as server:
            shop.recommender = server.url
            yield shop
        site.shutdown()


def test_a_visitor_sees_rows_clicks_and_keeps_it_all_at_login(page: Page, store: Shop) -> None:
    page.goto(store.home)
    expect(page.locator("section a")).to_have_count(18)
    assert len(set(page.locator("section a").all_text_contents())) == 18
    expect(page.locator("section").first).to_have_attribute("data-source", "popular")
    visitor = page.evaluate("alsike.visitorId()")

    # The click leaves the page, and is stored all the same.
    page.locator("section[data-scenario=trending] a").first.click()
    expect(page.locator("h1")).to_have_text("A product")
    clicked = [("click", int(page.url.partition("item=")[2]))]
    assert eventually(lambda: store.events_of(visitor) == clicked, 10)
    assert store.call("GET", "/scenarios/trending/report")["clicks"] == 1

    page.goto(store.home)
    expect(page.locator("section").first).to_have_attribute("data-source", "personal")
    assert page.evaluate("alsike.visitorId()") == visitor
    store.call("POST", "/users/newcomer/merge", {"from": visitor})
    page.evaluate("alsike.forgetVisitor(); document.cookie = 'user=newcomer'")
    page.reload()
    expect(page.locator("section").first).to_have_attribute("data-source", "personal")
    assert page.evaluate("alsike.visitorId()") is None

    made = store.tokens_made
    page.wait_for_timeout(1000 * (TOKEN_SECONDS + 1))
    page.evaluate("Promise.all([alsike.view(2001), alsike.view(2001)])")
    assert store.events_of("newcomer") == [*clicked, ("view", 2001), ("view", 2001)]
    assert store.tokens_made == made + 1


def test_an_event_whose_reply_is_lost_counts_once(page: Page, store: Shop) -> None:
    page.goto(store.home)
    expect(page.locator("section")).to_have_count(3)
    page.route("**/events", lambda route: (route.fetch(), route.abort()), times=1)
    page.evaluate("alsike.track('cart', 2002)")
    assert store.events_of(page.evaluate("alsike.visitorId()")) == [("cart", 2002)]
    refusal = page.evaluate("alsike.page(['nothing']).catch((error) => [error.status, error.message])")
    assert refusal == [422, "scenarios: there is no scenario `nothing`"]


def test_a_page_of_another_origin_gets_nothing(page: Page, store: Shop, demo: Any) -> None:  # noqa: ANN401
    page.goto(f"{store.origin}/?recommender={demo.url}")
    expect(page.locator("#problem")).to_contain_text("TypeError")
    fetch = "(url) => fetch(url, {method: 'POST', body: '{}'}).then(() => 'read', () => 'blocked')"
    assert page.evaluate(fetch, f"{demo.url}/tokens") == "blocked"
