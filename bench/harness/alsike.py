"""The alsike binary, as the comparisons drive it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.process import Command, Finished, announce, run
from harness.settings import ALPHA, EXPLICIT_REG, FACTORS, REG

REPOSITORY = Path(__file__).resolve().parents[2]

_PLAIN = ("--plain", "--factors", FACTORS)
IMPLICIT_FLAGS = (*_PLAIN, "--value-column", "none", "--alpha", ALPHA, "--reg", REG, "--reg-scaling", "none")
EXPLICIT_FLAGS = (*_PLAIN, "--explicit", "--reg", EXPLICIT_REG, "--reg-scaling", "count")


@dataclass(frozen=True)
class Model:
    """A model directory, and the `train` run that wrote it."""

    root: Path
    training: Finished

    @property
    def version(self) -> Path:
        return self.root / (self.root / "CURRENT").read_text().strip()

    @property
    def manifest_path(self) -> Path:
        return self.version / "manifest.json"

    def manifest(self) -> Any:  # noqa: ANN401
        return json.loads(self.manifest_path.read_text())

    @property
    def fit_seconds(self) -> float:
        return float(self.manifest()["timings"]["fit_seconds"])


@dataclass(frozen=True)
class Alsike:
    binary: Path
    threads: int

    def train(self, events: Path, root: Path, flags: Command) -> Model:
        return Model(root, run([self.binary, "train", events, "--models", root, "--threads", self.threads, *flags]))

    def serve_command(self, model: Model) -> Command:
        """The port is to be appended."""
        return [self.binary, "serve", "--models", model.root, "--port"]


def build_release_binary() -> Path:
    # Cargo names the file itself, as the target directory can be configured in several places.
    command = announce(["cargo", "build", "--release", "--message-format=json-render-diagnostics"])
    built = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode != 0:
        sys.exit("the release build failed")
    executables = (json.loads(line).get("executable") for line in built.stdout.splitlines())
    return Path(next(filter(None, executables)))
