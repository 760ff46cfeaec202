"""The demo's replies keep to the OpenAPI document that it serves."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import pytest
from conftest import Run, Serve, Start

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def url(start: Start) -> Iterator[str]:
    with start("demo") as server:
        yield server.url


@pytest.fixture(scope="module")
def url_with_pictures(run: Run, serve: Serve, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Unlike the demo, it has picture files to serve, and embeddings with no encoder."""
    shop = tmp_path_factory.mktemp("shop")
    (shop / "events.csv").write_text("user_id,item_id\n1001,1\n1001,2\n1002,2\n1002,3\n")
    rows = (f'{item},hat.png,"[{item}, 0.5]"\n' for item in (1, 2, 3))
    (shop / "items.csv").write_text("item_id,image,embedding\n" + "".join(rows))
    (shop / "hat.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    run("train", shop / "events.csv", "--catalog", shop / "items.csv", "--models", shop / "models")
    with serve(shop / "models") as server:
        yield server.url


def example_requests(url: str, path: str, method: str, operation: dict[str, Any]) -> list[Request]:
    address = url + path.format_map({it["name"]: it["example"] for it in operation.get("parameters", [])})
    if "requestBody" not in operation:
        return [Request(address, method=method.upper())]
    examples = operation["requestBody"]["content"]["application/json"]["examples"].values()
    headers = {"Content-Type": "application/json"}
    return [Request(address, json.dumps(it["value"]).encode(), headers, method=method.upper()) for it in examples]


def status(request: Request) -> int | str:
    try:
        with urlopen(request) as response:
            return int(response.status)
    except OSError as error:
        return str(error)


def in_order_of_use(route: tuple[str, str]) -> tuple[int, bool]:
    """The example of an experiment needs that of a scenario to be saved before it, and deleted after it."""
    method, path = route
    return {"put": 0, "delete": 2}.get(method, 1), path.startswith("/experiments") == (method == "put")


def failing_examples(url: str) -> dict[str, list[int | str]]:
    with urlopen(f"{url}/openapi.json") as response:
        paths = json.load(response)["paths"]
    assert paths
    failures = {}
    routes = [(method, path) for path, operations in paths.items() for method in operations]
    for method, path in sorted(routes, key=in_order_of_use):
        statuses = [status(request) for request in example_requests(url, path, method, paths[path][method])]
        if set(statuses) != {200}:
            failures[f"{method} {path}"] = statuses
    return failures


def test_every_example_works_and_works_again(url_with_pictures: str) -> None:
    assert [failing_examples(url_with_pictures) for _ in range(2)] == [{}, {}]


def test_on_the_demo_every_example_works(url: str) -> None:
    assert failing_examples(url) == {}


def test_generated_requests_get_replies_within_the_document(url: str, tmp_path: Path) -> None:
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{url}/openapi.json", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "30", "--phases", "examples,fuzzing"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
