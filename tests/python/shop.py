"""A small shop, and ways to compare lists."""

import io
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pyarrow as pa
from conftest import environment

FAST = {"plain": True, "factors": 8, "iterations": 3}
FAST_FLAGS = ("--plain", "--factors", 8, "--iterations", 3)
COLUMNS = ["user_id", "item_id", "rank", "score", "source"]
HIDING = """
import importlib.machinery
find = importlib.machinery.PathFinder.find_spec
importlib.machinery.PathFinder.find_spec = lambda name, *rest: None if name in {!r} else find(name, *rest)
"""


def make_events(users: int = 300, rows: int = 4000) -> pd.DataFrame:
    """Each user keeps to one of six groups of twenty items."""
    rng = np.random.default_rng(1)
    who = rng.integers(users, size=rows)
    return pd.DataFrame(
        {
            "user_id": 1000 + who,
            "item_id": 2000 + who % 6 * 20 + (rng.random(rows) ** 2 * 20).astype(int),
            "event": rng.choice(["view", "purchase"], size=rows),
            "timestamp": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(30, size=rows), unit="D"),
        }
    )


def make_items() -> pd.DataFrame:
    at = np.arange(120)
    return pd.DataFrame(
        {
            "item_id": 2000 + at,
            "title": [f"thing number {it}" for it in at],
            "brand": [["Acme", "O'Hare", "Zed"][it % 3] for it in at],
            "price": at % 40 + 0.5,
            "tags": [["new", "sale"][: it % 3] for it in at],
        }
    )


def as_table(frame: object) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False) if isinstance(frame, pd.DataFrame) else pa.table(frame)


def rows(frame: object, columns: list[str] = COLUMNS) -> list[tuple[object, ...]]:
    """Scores are compared exactly, as 32-bit floats."""
    table = as_table(frame)
    found = [table[name].cast("float32") if name == "score" else table[name] for name in columns]
    assert table.num_rows > 0
    return list(zip(*(column.to_pylist() for column in found), strict=True))


def printed(result: subprocess.CompletedProcess[str]) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(result.stdout))


def python_command(script: str, without: tuple[str, ...] = ()) -> list[str]:
    """In an interpreter that cannot import the packages `without`."""
    return [sys.executable, "-c", HIDING.format(without) + textwrap.dedent(script)]


def run_python(script: str, without: tuple[str, ...] = (), **options: object) -> subprocess.CompletedProcess[str]:
    command = python_command(script, without)
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment(None), **options)
    assert result.returncode == 0, result.stderr
    return result
