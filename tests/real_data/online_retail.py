"""The splits of Online Retail, and the training on it that two tests need."""

from functools import cache
from pathlib import Path

from conftest import Run
from data_sets import data_set
from scoring import train_and_score


def split(prefix: str = "") -> tuple[Path, Path]:
    return data_set(f"online-retail/{prefix}train.parquet"), data_set(f"online-retail/{prefix}test.parquet")


@cache
def scores_with_no_flags(run: Run, session_folder: Path) -> dict[str, float]:
    return train_and_score(run, *split(), session_folder / "online-retail")
