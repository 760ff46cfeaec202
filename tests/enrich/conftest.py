from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.services.provider import Provider, running_provider

from .job import Job


@pytest.fixture
def provider() -> Iterator[Provider]:
    with running_provider() as provider:
        yield provider


@pytest.fixture
def job(binary: Path, tmp_path: Path) -> Job:
    """The keys stand in for any real ones that the developer has set."""
    folder = tmp_path / "job"
    folder.mkdir()
    return Job(binary, folder, dict.fromkeys(("OPENAI_API_KEY", "DASHSCOPE_API_KEY", "JINA_API_KEY"), "usual-key"))
