"""Tests on a real Spark cluster of two executors, which the benchmark harness starts."""

import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]

sys.path[:0] = [str(REPOSITORY / "bench"), str(REPOSITORY / "spark")]
