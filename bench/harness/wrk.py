"""Load from wrk, using the scripts that users get."""

import re
from pathlib import Path

from harness.cores import client_core, pinned_to
from harness.process import MeasurementError, run

SCRIPTS = Path(__file__).resolve().parents[1] / "load"
OPTIONS = ("--threads", 1, "--connections", 16, "--duration", "5s", "--timeout", "5s")


def requests_a_second(url: str, script: str, ids: Path) -> float:
    with pinned_to(client_core()):
        summary = run(["wrk", *OPTIONS, "--script", SCRIPTS / f"{script}.lua", url, "--", ids]).stdout
    rate = re.search(r"^Requests/sec:\s+([\d.]+)", summary, re.MULTILINE)
    if rate is None or float(rate[1]) == 0 or "Non-2xx" in summary or "Socket errors" in summary:
        raise MeasurementError(f"some requests failed under load:\n{summary}")
    return float(rate[1])
