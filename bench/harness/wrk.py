"""Load from wrk, using the scripts that users get."""

import json
import re
import signal
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.cores import client_core, pinned_to
from harness.daemon import Daemon
from harness.process import Command, MeasurementError, announce, environment

SCRIPTS = Path(__file__).resolve().parents[1] / "load"
OPTIONS = ("--threads", 1, "--connections", 16, "--timeout", "5s")
TURNS = 7
TURN_SECONDS = 2


@dataclass(frozen=True)
class Summary:
    requests: int
    failed: int
    rate: float


def write_ids(path: Path, ids: Iterable[object]) -> Path:
    path.write_text("".join(f"{value}\n" for value in ids))
    return path


def write_requests(path: Path, requests: Iterable[tuple[str, Mapping[str, object]]]) -> Path:
    """For the script `requests`."""
    path.write_text("".join(f"{route} {json.dumps(body)}\n" for route, body in requests))
    return path


def start(url: str, script: str, ids: Path, seconds: int, key: str | None = None) -> Daemon:
    """Stopping it early still leaves a summary."""
    header = () if key is None else ("--header", f"Authorization: Bearer {key}")
    options: Command = (*OPTIONS, *header, "--duration", f"{seconds}s", "--script", SCRIPTS / f"{script}.lua")
    return Daemon(announce(["wrk", *options, url, "--", ids]), environment(), signal.SIGINT)


def summary(load: Daemon) -> Summary:
    text = load.log()
    requests, rate = re.search(r"(\d+) requests in", text), re.search(r"Requests/sec:\s+([\d.]+)", text)
    if requests is None or rate is None or int(requests[1]) == 0:
        raise MeasurementError(f"wrk got no replies:\n{text}")
    failures = " ".join(re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", text))
    return Summary(int(requests[1]), sum(map(int, re.findall(r"\d+", failures))), float(rate[1]))


def requests_a_second(url: str, script: str, ids: Path, seconds: int = 5, key: str | None = None) -> float:
    with pinned_to(client_core()), start(url, script, ids, seconds, key) as load:
        load.process.wait()
        result = summary(load)
        if result.failed:
            raise MeasurementError(f"some requests failed under load:\n{load.log()}")
    return result.rate


def rates_in_turns(url: str, other_url: str, ids: Path, key: str | None = None) -> tuple[float, float]:
    """Two servers' median `/predict` rates. Short turns keep the machine's drift out of their ratio."""
    rates, other_rates = [], []
    for _ in range(TURNS):
        rates.append(requests_a_second(url, "predict", ids, TURN_SECONDS, key))
        other_rates.append(requests_a_second(other_url, "predict", ids, TURN_SECONDS))
    return statistics.median(rates), statistics.median(other_rates)


def rates_of_requests(url: str, *files: Path) -> list[float]:
    """One server's median rate for each file of requests, in turns. The first turn only warms it up."""
    turns = [[requests_a_second(url, "requests", file, TURN_SECONDS) for file in files] for _ in range(1 + TURNS)]
    return [statistics.median(rates) for rates in zip(*turns[1:], strict=True)]
