"""The manual's commands work as they are written, and their replies have the shape that it shows."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import Start, environment
from playwright.sync_api import expect, sync_playwright

from harness.daemon import eventually, free_ports, is_listening

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"```sh\n(.*?)```\n(?:\n```(json|csv)\n(.*?)```)?", re.DOTALL)
DONE = "-- the block has ended --"


@dataclass
class Shell:
    """One bash for a whole page, so that variables and background jobs last."""

    process: subprocess.Popen[str]
    ports: dict[str, str]
    folder: Path

    def run(self, commands: str) -> str:
        commands = re.sub(r"\b80[08]0\b", lambda port: self.ports[port[0]], commands)
        self.process.stdin.write(f"{{\n{commands}\n}} > output < /dev/null\necho '{DONE}'\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline().strip() == DONE, commands + (self.folder / "errors").read_text()[-2000:]
        return (self.folder / "output").read_text().replace("\0", "")


@contextmanager
def shell(binary: Path, folder: Path, ports: dict[str, str]) -> Iterator[Shell]:
    (folder / ".curlrc").write_text("silent\nshow-error\nfail-with-body\n")
    variables = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "CURL_HOME": str(folder), "ALSIKE_PORT": ports["8000"]}
    (folder / "bin").mkdir()
    (folder / "bin/alsike").symlink_to(binary)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": (folder / "errors").open("w")}
    command = ["bash", "-euo", "pipefail"]
    with subprocess.Popen(command, cwd=folder, env=environment(variables), text=True, process_group=0, **pipes) as bash:
        try:
            yield Shell(bash, ports, folder)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


def shape(value: object) -> object:
    """Scores and versions differ from one training to the next."""
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items()}
    if isinstance(value, list):
        return [shape(member) for member in value[:1]]
    return float if type(value) is int else type(value)


def blocks(page: str) -> list[tuple[str, str, str]]:
    return BLOCK.findall((ROOT / "docs" / page).read_text())


def follow(terminal: Shell, commands: str, kind: str, shown: str) -> None:
    output = terminal.run(commands)
    if kind == "json":
        assert shape(json.loads(output)) == shape(json.loads(shown)), commands
    if kind == "csv":
        assert output.splitlines()[0] == shown.splitlines()[0]
        assert len(output.splitlines()) == len(shown.splitlines())


def test_the_tutorial_leads_to_a_widget(binary: Path, tmp_path: Path) -> None:
    server, site = free_ports(2)
    *steps, report, stop = blocks("tutorial.md")
    with shell(binary, tmp_path, {"8000": str(server), "8080": str(site)}) as terminal, sync_playwright() as playwright:
        for step in steps:
            follow(terminal, *step)
        assert eventually(lambda: is_listening(site), 30)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://localhost:{site}")
        expect(page.get_by_role("button")).to_have_count(6)
        bestsellers = page.get_by_role("button").all_text_contents()
        with page.expect_navigation():
            page.get_by_role("button").last.click()
        expect(page.get_by_role("button")).to_have_count(6)
        assert page.get_by_role("button").all_text_contents() != bestsellers
        assert eventually(lambda: json.loads(terminal.run(report[0]))["clicks"] == 1, 10)
        terminal.run(stop[0])
        assert eventually(lambda: not is_listening(server) and not is_listening(site), 30)


@pytest.fixture(scope="module")
def on_the_demo(binary: Path, start: Start) -> Iterator[Shell]:
    with start("demo") as demo:
        folder = Path(re.search(r"Generated a shop in (.*)", demo.log.read_text())[1])
        with shell(binary, folder, {"8000": demo.url.rpartition(":")[2]}) as terminal:
            yield terminal


def test_every_recipe_gives_its_reply(on_the_demo: Shell) -> None:
    recipes = blocks("recipes.md")
    assert len(recipes) == (ROOT / "docs/recipes.md").read_text().count("\n## ") >= 9
    for commands, kind, shown in recipes:
        assert kind
        follow(on_the_demo, commands, kind, shown)


@pytest.mark.parametrize("page", ["storefront.md", "experiments.md", "browser.md", "lists.md", "events.md", "live.md"])
def test_the_requests_of_a_page_work(on_the_demo: Shell, page: str) -> None:
    # The other blocks name files of the reader's own, or start a second server.
    requests = [block for block in blocks(page) if block[0].startswith("curl")]
    assert requests
    for commands, _, _ in requests:
        on_the_demo.run(commands)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere() -> None:
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "bench/README.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
