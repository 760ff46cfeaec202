"""The web page while its server freezes, stops, returns and gets another version."""

import signal
import subprocess
from pathlib import Path

from conftest import Run, Serve, environment, stop
from playwright.sync_api import Page, expect

from .shop import set_user, titles, train, write_ratings


def test_the_page_waits_for_its_server_and_follows_its_version(
    page: Page, run: Run, serve: Serve, binary: Path, tmp_path: Path
) -> None:
    events = write_ratings(tmp_path)
    models = train(run, events)
    server = serve(models)
    page.goto(server.url)
    expect(titles(page)).to_have_count(12)

    server.process.send_signal(signal.SIGSTOP)
    try:
        page.locator("#user").fill("u2")
        expect(page.locator("#connection")).to_have_text("Waiting for the server…")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#list-title")).to_have_text("Recommended for user u2")

    stop(server.process)
    set_user(page, "u3")
    expect(page.locator("#connection")).to_contain_text("does not answer")
    expect(titles(page)).to_have_count(0)
    with page.expect_request("**/predict"):
        page.locator("#user").press("Enter")

    command = [binary, "serve", "--models", models, "--port", server.url.rsplit(":", 1)[1]]
    again = subprocess.Popen(command, env=environment(None), stderr=subprocess.DEVNULL)
    try:
        expect(titles(page)).to_have_count(12)
        expect(titles(page, "history")).to_have_count(12)
        expect(page.locator("#connection")).to_be_empty()
        expect(page.locator("#list-error")).to_be_hidden()

        train(run, events)
        expect(page.locator("#model-summary")).to_contain_text((models / "CURRENT").read_text().strip())
    finally:
        stop(again)
