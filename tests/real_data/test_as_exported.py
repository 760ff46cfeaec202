"""Real exports train with no column flags, serve, and give files that pandas opens."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import Run, Serve
from data_sets import data_set
from http_json import call

ROWS = {
    "online-retail/by-day": 541_909,
    "ml-latest-small/ratings.csv": 100_836,
    "movietweetings/ratings.dat": 100_000,
    "gowalla/train.csv": 810_128,
}


@pytest.mark.parametrize(("name", "rows"), ROWS.items())
def test_trains_and_serves(run: Run, serve: Serve, tmp_path: Path, name: str, rows: int) -> None:
    version = tmp_path / run("train", data_set(name), "--plain", "--iterations", 3, "--models", tmp_path).stdout.strip()
    assert json.loads((version / "manifest.json").read_text())["data"]["rows"] == rows
    users, items = (pd.read_parquet(version / f"{side}_factors.parquet") for side in ("user", "item"))
    user = users.iloc[len(users) // 2]

    with serve(tmp_path) as server:
        reply = call(server, "POST", "/predict", {"user_id": str(user["id"])})

    assert (reply["source"], len(reply["recommendations"])) == ("personal", 5)
    features = dict(zip(items["id"].astype(str), items["features"], strict=True))
    for entry in reply["recommendations"]:
        assert entry["score"] == pytest.approx(user["features"] @ features[str(entry["item_id"])], abs=1e-4)


def test_pandas_opens_every_file_of_a_version(run: Run, tmp_path: Path) -> None:
    films = data_set("ml-latest-small")
    trained = run("train", films / "ratings.csv", "--catalog", films / "movies.csv", "--models", tmp_path)
    version = tmp_path / trained.stdout.strip()
    manifest = json.loads((version / "manifest.json").read_text())
    tables = {path.name: pd.read_parquet(path) for path in version.glob("*.parquet")}

    assert tables.keys() == manifest["files"].keys()
    assert not any(table.empty for table in tables.values())
    for side in ("user", "item"):
        factors = np.stack(tables[f"{side}_factors.parquet"]["features"].to_numpy())
        assert factors.dtype == np.float32
        assert factors.shape == (manifest[f"{side}s"], manifest["settings"]["factors"])
        assert np.isfinite(factors).all()
