"""Tests of the files that commands read and write. The mock provider is the benchmark harness's."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
