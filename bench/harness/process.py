"""Running other programs, with their wall time and peak memory."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path | float]


class MeasurementError(Exception):
    """A run failed, or did something other than what was to be measured."""


@dataclass(frozen=True)
class Finished:
    stdout: str
    wall_seconds: float
    peak_bytes: int

    def reported(self, name: str) -> float:
        """A figure from the JSON object that a peer prints last."""
        return float(json.loads(self.stdout.splitlines()[-1])[name])


def environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    # These would change settings unseen, or point a run at someone's live state, bucket or proxy.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ALSIKE_", "AWS_", "PG", "WEED_")) and not name.lower().endswith("_proxy")
    }
    # The peers bring their own threads, and slow down badly when BLAS starts more beneath them.
    return inherited | {"OPENBLAS_NUM_THREADS": "1"} | dict(variables or {})


def announce(command: Command) -> list[str]:
    words = [str(word) for word in command]
    print(f"+ {shlex.join(words)}", file=sys.stderr, flush=True)
    return words


def peer_command(module: str, *arguments: str | Path | float) -> Command:
    return [sys.executable, "-m", f"harness.peers.{module}", *arguments]


def run(command: Command) -> Finished:
    words = announce(command)
    with tempfile.NamedTemporaryFile("r") as usage:
        # A direct child's peak memory would start from this large process's own, so GNU time stands between.
        measured = ["time", "--format=%M", f"--output={usage.name}", *words]
        start = time.perf_counter()
        result = subprocess.run(measured, env=environment(), capture_output=True, text=True, check=False)
        wall_seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise MeasurementError(f"{shlex.join(words)} exited with {result.returncode}:\n{result.stderr}")
        return Finished(result.stdout, wall_seconds, peak_bytes=int(usage.read()) * 1024)
