"""Tests against real PostgreSQL and S3. The benchmark harness starts those, and holds the fault loops."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
