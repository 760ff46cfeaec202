"""Tests of the Python package, which has to be installed: `pip install .`. The mocks are the benchmark harness's."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
