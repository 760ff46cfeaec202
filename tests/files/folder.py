"""A working directory with a few events, and the commands that run in it."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from harness.process import environment

ITEMS = [1, 2, 3]
EVENTS = "user_id,item_id\na,1\na,2\nb,2\nb,3\nc,1\nc,3\n"
QUICK_FIT = ("--plain", "--factors", "2", "--iterations", "1")
RUN_SECONDS = 60


@dataclass
class Folder:
    binary: Path
    path: Path
    variables: dict[str, str] = field(default_factory=dict)

    def write(self, name: str, text: str) -> str:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return name

    def parquet(self, name: str, columns: dict[str, Any], **options: bool) -> str:
        pyarrow.parquet.write_table(pa.table(columns), self.path / name, **options)
        return name

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    def attempt(self, *words: str) -> subprocess.CompletedProcess[str]:
        env = environment(self.variables)
        command = [str(self.binary), *words]
        return subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True, timeout=RUN_SECONDS)

    def run(self, *words: str) -> str:
        result = self.attempt(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def refusal(self, *words: str) -> str:
        result = self.attempt(*words)
        assert result.returncode == 1, result.stderr
        return result.stderr

    def train(self, *words: str) -> dict[str, Any]:
        """Gives the manifest."""
        version = self.run("train", *words, *QUICK_FIT).strip()
        return dict(json.loads((self.path / "models" / version / "manifest.json").read_text()))

    def rows(self, *words: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.run("recommend", *words, "--format", "jsonl").splitlines()]

    def items(self, *words: str) -> list[dict[str, Any]]:
        """With their fields, in the order of their ids."""
        rows = self.rows("--user", "a", "--include-seen", "--fields", "*", *words)
        return sorted(rows, key=lambda row: row["item_id"])

    def field(self, values: object, **options: bool) -> list[Any]:
        """What becomes of a column of a Parquet catalogue."""
        catalog = self.parquet("catalog.parquet", {"item_id": ITEMS, "it": values}, **options)
        self.train("events.csv", "--catalog", catalog)
        return [item["it"] for item in self.items()]
