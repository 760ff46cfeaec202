from pathlib import Path

import pandas as pd
import pytest
from conftest import Run

import alsike

from .shop import make_events, make_items


@pytest.fixture(scope="session")
def events() -> pd.DataFrame:
    return make_events()


@pytest.fixture(scope="session")
def items() -> pd.DataFrame:
    return make_items()


@pytest.fixture(scope="session")
def model(events: pd.DataFrame, items: pd.DataFrame) -> alsike.Model:
    """Tuned, and never saved."""
    return alsike.train(events, catalog=items)


@pytest.fixture(scope="session")
def files(events: pd.DataFrame, items: pd.DataFrame, run: Run, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The same tables as files, and the `models` that the command line makes of them."""
    folder = tmp_path_factory.mktemp("files")
    events.to_parquet(folder / "events.parquet")
    items.to_parquet(folder / "items.parquet")
    run("train", folder / "events.parquet", "--catalog", folder / "items.parquet", "--models", folder / "models")
    return folder
