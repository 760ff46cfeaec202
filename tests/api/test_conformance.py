"""The demo's replies keep to the OpenAPI document that it serves."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Start
from examples import failing_examples

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def url(start: Start) -> Iterator[str]:
    with start("demo") as server:
        yield server.url


def test_on_the_demo_every_example_works(url: str) -> None:
    assert failing_examples(url) == {}


def test_generated_requests_get_replies_within_the_document(url: str, tmp_path: Path) -> None:
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{url}/openapi.json", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "30", "--phases", "examples,fuzzing"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
