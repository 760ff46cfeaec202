"""A connection string in the place of a path reaches neither a message nor a file's name."""

import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.daemon import HOST
from harness.services.bucket import Bucket

from .folder import QUICK_FIT, Folder

MODELS_WITH_STATE = Path(__file__).parents[1] / "fixtures/format-1"
SECRET = "hunter2"
SPELLINGS = (
    "postgres://shop:{secret}@{host}:{port}/shop",
    "postgres:/shop:{secret}@{host}:{port}/shop",
    "jdbc:postgresql://{host}:{port}/shop?user=shop&password={secret}",
    "host={host} port={port} password = {secret}",
    "Server={host};Port={port};Pwd={secret}",
    "shop:{secret}@{host}:{port}",
    "s3://key:{secret}@bucket/events",
    "s3://key:a/{secret}@bucket/events",
)
COMMANDS = (
    "train {}",
    "train events.csv --catalog {}",
    "train events.csv --params {}",
    "train events.csv --models {}",
    "state export --state {}",
    "evaluate events.csv --test {}",
    "evaluate events.csv --html {}",
    "recommend --users {}",
    "recommend --all --out {}",
    "recommend --all --format csv --out {}",
    "export pgvector --out {}",
    "export spark --out {}",
    "import spark {}",
    "state backup {}",
    "state restore {}",
    "enrich {} --config columns.toml --cache cache --out out.csv",
    "enrich items.csv --config {} --cache cache --out out.csv",
    "enrich items.csv --config columns.toml --cache {} --out out.csv",
    "enrich items.csv --config columns.toml --cache cache --out {}",
    "enrich items.csv --config columns.toml --cache cache --out out.csv --failed {}",
)


@pytest.fixture
def port(folder: Folder) -> Iterator[int]:
    """Refuses connections, and is where PostgreSQL and S3 are looked for."""
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        port = closed.getsockname()[1]
        folder.variables |= Bucket(port, "key", "unused").variables | {"PGHOST": HOST, "PGPORT": str(port)}
        yield port


@pytest.mark.usefixtures("enrich")
@pytest.mark.parametrize("command", COMMANDS)
def test_no_path_shows_a_password(folder: Folder, port: int, command: str) -> None:
    folder.write("items.csv", "item_id,title\n1,mug\n")
    shutil.copytree(MODELS_WITH_STATE, folder.path / "models")
    fit = QUICK_FIT if command.startswith(("train", "evaluate")) and "--params" not in command else ()
    shown = []
    for spelling in SPELLINGS:
        text = spelling.format(secret=SECRET, host=HOST, port=port)
        result = folder.attempt(*(word.format(text) for word in command.split()), *fit)
        assert "Usage:" not in result.stderr
        shown += [result.stdout, result.stderr]
    shown += [path.name for path in folder.path.rglob("*")]
    leaks = [line for text in shown for line in text.splitlines() if SECRET in line]
    assert not leaks, "\n".join(leaks)
