"""A model directory and a live state, and the commands that work on them."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.process import MeasurementError, environment
from harness.server import Server, serving

RUN_LIMIT_SECONDS = 120
QUICK_FIT = ("--plain", "--iterations", 1)

Argument = str | Path | float


@dataclass(frozen=True)
class Deployment:
    binary: Path
    models: str | Path
    state: str | Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def command(self, *arguments: Argument) -> list[str]:
        state = () if self.state is None else ("--state", self.state)
        return [str(word) for word in (self.binary, *arguments, "--models", self.models, *state)]

    def attempt(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        words, env = self.command(*arguments), environment(self.variables)
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=RUN_LIMIT_SECONDS, check=False)

    def run(self, *arguments: Argument) -> str:
        result = self.attempt(*arguments)
        if result.returncode != 0:
            raise MeasurementError(f"alsike {arguments[0]} exited with {result.returncode}:\n{result.stderr}")
        return result.stdout

    def train(self, *arguments: Argument) -> str:
        """Fit quickly, and give the version's name."""
        return self.run("train", *arguments, *QUICK_FIT).strip()

    def serve(self, *flags: Argument, cores: Sequence[int] | None = None) -> AbstractContextManager[Server]:
        return serving([*self.command("serve", *flags), "--port"], cores, self.variables)

    def versions(self) -> dict[str, bool]:
        """Whether each is in service, the newest first."""
        return {entry["version"]: entry["in_service"] for entry in json.loads(self.run("models", "list", "--json"))}

    def stored_events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.run("state", "export").splitlines()]
