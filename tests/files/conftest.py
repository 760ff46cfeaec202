from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.services.provider import running_provider

from .folder import EVENTS, Folder


@pytest.fixture
def folder(binary: Path, tmp_path: Path) -> Folder:
    folder = Folder(binary, tmp_path)
    folder.write("events.csv", EVENTS)
    return folder


@pytest.fixture
def enrich(folder: Folder) -> Iterator[tuple[str, ...]]:
    """The start of a command that embeds the column `title` with a mock."""
    with running_provider() as provider:
        settings = {
            "name": "made",
            "provider": "openai",
            "model": "m",
            "text": "title",
            "endpoint": f"{provider.url}/v1",
        }
        folder.write("columns.toml", "[[column]]\n" + "".join(f'{name} = "{it}"\n' for name, it in settings.items()))
        folder.variables["OPENAI_API_KEY"] = "unused"
        yield "enrich", "--config", "columns.toml", "--cache", "cache"
