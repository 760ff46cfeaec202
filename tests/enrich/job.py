"""A table, a config and a cache in a folder of their own."""

import csv
import json
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet

from harness.process import environment
from harness.services import models
from harness.services.provider import Provider

Settings = dict[str, Any]
Row = dict[str, Any]
RUN_SECONDS = 120


def remote(provider: Provider, name: str = "openai", **settings: object) -> Settings:
    """Always with the mock as its endpoint, so that no test can reach a real provider."""
    endpoint = provider.url + {"dashscope": "", "infinity": ""}.get(name, "/v1")
    return {"name": "made", "provider": name, "model": "mock", "endpoint": endpoint, **settings}


def unit(*contents: str | bytes, width: int = models.WIDTH) -> list[float]:
    """The mock's vector for one content, or the blend of several."""
    parts = [np.array(models.embedding(content, width)) for content in contents]
    total = sum(part / np.linalg.norm(part) for part in parts)
    return list(total / np.linalg.norm(total))


def assert_close(found: Iterable[Any], due: Iterable[Any]) -> None:
    np.testing.assert_allclose(np.array(list(found), float), np.array(list(due), float), atol=1e-6)


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {toml(member)}" for name, member in value.items()) + "}"
    return json.dumps(value, default=str)


@dataclass
class Job:
    binary: Path
    folder: Path
    variables: dict[str, str]
    table: str = "items.csv"

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def items(self, **columns: Iterable[object]) -> None:
        with (self.folder / self.table).open("w", newline="") as file:
            rows = ([number, *cells] for number, cells in enumerate(zip(*columns.values(), strict=True), 1))
            csv.writer(file).writerows([["item_id", *columns], *rows])

    def columns(self, *columns: Mapping[str, object]) -> None:
        lines = (["[[column]]", *(f"{name} = {toml(value)}" for name, value in it.items())] for it in columns)
        self.write("columns.toml", "\n".join(line for column in lines for line in column))

    def start(self, *flags: object, out: str = "out.parquet") -> subprocess.Popen[str]:
        config = () if any(str(flag).startswith("--embed") for flag in flags) else ("--config", "columns.toml")
        words = [self.binary, "enrich", self.table, *config, "--out", out, "--cache", "cache", *flags]
        pipe, env = subprocess.PIPE, environment(self.variables)
        return subprocess.Popen(
            list(map(str, words)), cwd=self.folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def finish(self, *flags: object, out: str = "out.parquet", stdin: str = "", status: int = 0) -> str:
        with self.start(*flags, out=out) as process:
            try:
                printed = "".join(process.communicate(stdin, timeout=RUN_SECONDS))
            finally:
                process.kill()
        assert process.returncode == status, printed
        return printed

    def fails(self, *flags: object) -> str:
        printed = self.finish(*flags, status=1)
        assert not (self.folder / "out.parquet").exists()
        return printed

    def kill_when(self, is_time: Callable[[], bool]) -> None:
        deadline = time.monotonic() + RUN_SECONDS
        with self.start() as process:
            while not is_time() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -9 and is_time()

    def rows(self, *flags: object) -> list[Row]:
        self.finish(*flags)
        return pyarrow.parquet.read_table(self.folder / "out.parquet").to_pylist()

    def made(self, *flags: object) -> list[Any]:
        return [row["made"] for row in self.rows(*flags)]

    def failures(self) -> dict[int, str]:
        path = self.folder / "out.parquet.failed.jsonl"
        rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return {row["failed_row"]: row["failed_reason"] for row in rows}

    def record(self) -> dict[str, Settings]:
        return json.loads(pyarrow.parquet.read_metadata(self.folder / "out.parquet").metadata[b"alsike.columns"])
