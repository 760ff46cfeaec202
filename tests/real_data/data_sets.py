"""The public data sets, in the folder that ALSIKE_TEST_DATA names."""

import os
from pathlib import Path

import pytest


def data_set(name: str) -> Path:
    folder = os.environ.get("ALSIKE_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.fail(f"set ALSIKE_TEST_DATA to a folder that holds {name} (it is {folder!r})")
    return Path(folder) / name
